//! Escapes, row names and separators as Spark, R, Python and database shells write them.

use crate::support::*;

#[test]
fn backslash_escapes_are_removed() {
    for (field, expected) in [
        (r#""marked \"fragile\"""#, r#"marked "fragile""#),
        (r#""5\" pipe""#, r#"5" pipe"#),
        (r#""5\"""#, r#"5""#),
        (r#""a \"b\", c\\""#, r#"a "b", c\"#),
        (r#""{\"k\":\"v\",\"n\":1}""#, r#"{"k":"v","n":1}"#),
        (r#"a \"b\""#, r#"a "b""#),
    ] {
        let table = read("a.csv", format!("note,count\n{field},4\n\"x, y\",6\n"));
        assert_eq!(show(&table), [format!("note Text: {expected}|x, y"), "count Int: 4|6".to_owned()]);
    }
}

#[test]
fn backslash_before_closing_quote_is_kept() {
    let table = read("a.csv", "path,note\n\"C:\\dir\\\",\"a\"\n\"\\\\host\\\",\"say \\\"\"hi\\\"\"\"\n");
    assert_eq!(show(&table), [r"path Text: C:\dir\|\\host\", r#"note Text: a|say \"hi\""#]);
}

#[test]
fn short_header_names_row_column() {
    for text in [
        "\"a\"\t\"b\"\n\"x\"\t1\t2\n\"y\"\t3\t4\n",
        "a\tb\nx\t1\t2\ny\t3\t4\n",
        "\"a\",\"b\"\n\"x\",1,2\n\"y\",3,4\n",
        "\"a\" \"b\"\n\"x\" 1 2\n\"y\" 3 4\n",
        "   a  b\nx  1  2\ny  3  4\n",
    ] {
        assert_eq!(show(&read("a.txt", text)), ["row Text: x|y", "a Int: 1|3", "b Int: 2|4"], "{text}");
    }
    assert_eq!(show(&read("a.tsv", "\"a\"\n\"x\"\t1\n\"y\"\t3\n")), ["row Text: x|y", "a Int: 1|3"]);
    assert_eq!(show(&read("a.tsv", "row\tb\nx\t1\t2\n"))[0], "row_1 Text: x");
}

#[test]
fn unquoted_thousands_separator_is_not_row_name() {
    assert_refused("a.csv", "region,sales\nNorth,1,200\nSouth,2,400\n", "line 2: the row has 3 fields");
}

#[test]
fn aligned_table_is_split() {
    for text in [
        "city       sales\nNew York      12\nRome           3\n",
        "city      sales\n--------  -----\nNew York     12\nRome          3\n",
        "| city | sales |\n|---|--:|\n| New York | 12 |\n| Rome | 3 |\n",
    ] {
        assert_eq!(show(&read("a.txt", text)), ["city Text: New York|Rome", "sales Int: 12|3"], "{text}");
    }
    assert_eq!(show(&read("a.txt", "x y\n1 2.5\n3 4\n")), ["x Int: 1|3", "y Float: 2.5|4.0"]);
}

#[test]
fn single_spaces_keep_one_column_with_note() {
    let table = read("a.txt", "city sales\nRome 3\nOslo 4\n");
    assert_eq!(table.columns().len(), 1);
    assert!(table.notes()[0].contains("--delimiter ' '"));
    assert!(read("a.csv", "full name\nAda Lovelace\nAlan Turing\n").notes().is_empty());
}
