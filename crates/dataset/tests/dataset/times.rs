//! UTC offsets that differ between rows, and two-digit years.

use lazulite_dataset::{Compression, Format, Kind, write};

use crate::round_trip::check_every_format;
use crate::support::*;

#[test]
fn mixed_offsets_every_format_keeps_instant_and_day() {
    for times in [
        "2024-01-31T23:30:00+01:00|null|2024-07-31T12:00:00+02:00|2024-01-01T00:00:00+01:00",
        "2024-01-31T23:30:00.1234567Z|2024-02-01T00:30:00.1234567+01:00|null",
        "2024-10-27T02:30:00+02:00|2024-10-27T02:30:00+01:00",
    ] {
        let rows: String = times.split('|').map(|time| format!("1,{time}\n")).collect();
        let table = read("a.csv", format!("id,time\n{rows}"));
        assert_eq!(show(&table)[1], format!("time Timestamp: {times}"));
        check_every_format(&table, times);
    }
}

#[test]
fn mixed_offsets_to_f64_is_wall_clock() {
    let table = read("a.csv", "time\n1970-01-01T00:00:01+01:00\n1970-01-01T00:00:02-05:00\n");
    assert_eq!(table.columns()[0].to_f64(), Some(vec![1000.0, 2000.0]));
}

#[test]
fn parquet_too_many_offset_runs_stores_text() {
    let rows = "2024-01-01T01:00:00+01:00\n2024-01-01T02:00:00+02:00\n".repeat(1000);
    let table = read("a.csv", format!("time\n{rows}"));
    let stored = read("a.parquet", write(&table, Format::Parquet, Compression::None).unwrap());
    assert_eq!(stored.columns()[0].kind(), Kind::Text);
    assert_eq!(stored.parse_times("time").unwrap().unwrap().column, table.columns()[0]);
}

#[test]
fn xml_offsets_are_dropped_unless_instants_merge_or_reorder() {
    let read_times = |times: &str| {
        let rows: String = times.split('|').map(|time| format!("<T><time>{time}</time></T>")).collect();
        show_column(&read("a.xml", format!("<D>{rows}</D>")).columns()[0])
    };
    for times in
        ["2024-10-27T02:30:00+02:00|2024-10-27T02:30:00+01:00", "2024-10-27T02:45:00+02:00|2024-10-27T02:15:00+01:00"]
    {
        assert_eq!(read_times(times), format!("Timestamp: {times}"));
    }
    assert_eq!(
        read_times("2024-01-01T00:00:00+01:00|2024-07-01T00:00:00+02:00"),
        "Timestamp: 2024-01-01T00:00:00|2024-07-01T00:00:00"
    );
}

#[test]
fn two_digit_years_get_smallest_span() {
    for (years, expected, has_note) in [
        ("68|70", "1968|1970", true),
        ("68", "1968", true),
        ("24", "2024", false),
        ("99|00|24", "1999|2000|2024", false),
        ("35|60|85|05", "1935|1960|1985|2005", true),
        ("1925|30", "1925|1930", true),
        ("45", "2045", true),
    ] {
        let rows: String = years.split('|').map(|year| format!("1/31/{year}\n")).collect();
        let table = read("a.csv", format!("born\n{rows}"));
        assert_eq!(show_column(&table.columns()[0]).replace("-01-31", ""), format!("Date: {expected}"));
        assert_eq!(table.notes().iter().any(|note| note.contains("two-digit years")), has_note, "{years}");
    }
}
