//! Tables with a legend, notes or another table below or beside them.

use lazulite_dataset::ReadOptions;

use crate::support::*;

const TABLE: &str = "region,sales,cost\nNorth,10,1\nSouth,20,2\nEast,5,3\n";
const EXPECTED: [&str; 3] = ["region Text: North|South|East", "sales Int: 10|20|5", "cost Int: 1|2|3"];

#[test]
fn trailer_below_table_is_left_out_with_note() {
    let long_legend = format!("\n{}", "N,North\n".repeat(200));
    for trailer in [
        "\nLegend\nN,North\nS,South\n",
        "Legend:,,\nN,North,\n",
        ",,\nN,North,\nS,South,\n",
        "\n1,North\n2,South\n",
        "\nFigures are provisional,,\n",
        "N = North,,\n* provisional,,\n",
        "\nproduct,units,price\nTea,1,2\n",
        "product,units,price\nTea,1,2\n",
        "\nx,y\n1,2\n",
        "\nBy year\nyear,a,b,c\n2020,1,2,3\n2021,1,2,3\n",
        "\nproduct,2023,2024\nTea,1,2\n",
        "\nTargets,,\nNorth,12,1\n",
        "\nregion,sales,cost\nWest,1,1\n",
        "Total,35,6\n",
        "\nTotal,35,6\nAverage,11.6,2\n",
        "# end of export\n",
        &long_legend,
    ] {
        for title in ["", "Sales\n\n"] {
            let table = read("a.csv", format!("{title}{TABLE}{trailer}"));
            assert_eq!(show(&table), EXPECTED, "{trailer}");
            assert!(table.notes().iter().any(|note| !note.contains("above the table")), "{trailer}");
        }
    }
}

#[test]
fn second_table_note_gives_header_line() {
    let text = format!("{TABLE}\nPrices\nproduct,price\nTea,2\n\nSource: the shop\n");
    assert!(read("a.csv", &text).notes()[0].contains("--header-line 7 reads it"));
    let options = ReadOptions { header_line: Some(7), ..Default::default() };
    assert_eq!(show(&read_with("a.csv", text, &options)), ["product Text: Tea", "price Int: 2"]);
}

#[test]
fn second_table_after_sample_is_left_out() {
    let text = format!("day,n\n{}\nname,count\na,1\n", "2024-01-01,1\n".repeat(500));
    assert_eq!(read("a.csv", text).rows(), 500);
}

#[test]
fn data_after_gap_is_kept() {
    for (rest, row_count) in [
        ("\nWest,4,4\n\nMid,1,1\n", 5),
        ("\nWest,n/a,-\nMid,1,1\n", 5),
        ("\nWest,4,pending\n", 4),
        ("West,closed,closed\nMid,1,1\n", 5),
        ("#1 store,4,4\nTotal,2,2\n", 5),
    ] {
        assert_eq!(read("a.csv", format!("{TABLE}{rest}")).rows(), row_count, "{rest}");
    }
    assert_eq!(read("a.csv", format!("{TABLE}West,,\nMid,1,1\n").replace('\n', "\r\r\n")).rows(), 5);
}

#[test]
fn text_table_rows_after_gap_are_noted() {
    let table = read("a.csv", "name,city\nBob,Rome\nAl,Oslo\n\nitem,colour\ncar,red\n");
    assert!(table.notes()[0].contains("--header-line 5"));
}

#[test]
fn repeated_header_is_skipped() {
    let table = read("a.csv", format!("{TABLE}\u{feff}{TABLE}{TABLE}"));
    assert_eq!(show(&table)[1], "sales Int: 10|20|5|10|20|5|10|20|5");
    assert_eq!(table.notes(), ["left out line 5, a repeat of the header: \"\\u{feff}region\", and 1 more like it"]);
}

#[test]
fn comment_lines_are_skipped() {
    let text = format!("#exported, by Bob\n#v2\n{}", TABLE.replace("South", "# checked\nSouth"));
    assert_eq!(show(&read("a.csv", text)), EXPECTED);
    assert_eq!(show(&read("a.csv", "#id,colour\n1,#fff\n")), ["#id Int: 1", "colour Text: #fff"]);
    assert_eq!(show(&read("a.csv", "colour,n\n#fff,1\n#000,2\n"))[0], "colour Text: #fff|#000");
}

#[test]
fn table_beside_is_left_out_unless_requested() {
    let text = "a,b,,code,meaning\n1,2,,N,North\n3,4,,S,South\n,,,E,East\n";
    let table = read("a.csv", text);
    assert_eq!(show(&table), ["a Int: 1|3", "b Int: 2|4"]);
    assert!(table.notes()[0].contains("beside the table"));
    assert_eq!(show(&read_with("a.csv", text, &only(&["code"]))), ["code Text: N|S|E"]);
    assert_eq!(show(&read("a.csv", "a,b,,a,b\n1,2,,3,4\n")), ["a Int: 1", "b Int: 2"]);
    assert_eq!(show(&read("a.csv", "a,b,,c\n1,2,,3\n4,5,,\n"))[2], "c Int: 3|null");
}

#[test]
fn two_row_header_is_rejected() {
    for text in ["Details,,Values\nregion,product,sales\nN,A,1\n", ",2023,2023\n,Q1,Q2\nregion,,\nN,1,2\n"] {
        assert_refused("a.csv", text, "line 2: this row looks like units or a second header");
    }
}
