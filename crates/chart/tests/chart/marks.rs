//! The marks show the data: measured in pixels, or by drawing the same chart two ways.

use lazulite_chart::{Chart, Effort, Options, Theme};
use lazulite_dataset::{Column, Table, Values};
use serde_json::{Value, json};

use crate::{decode, draw, render, small, table};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

fn red_and_blue() -> Value {
    json!({"field": "c", "legend": null, "scale": {"range": ["#f00", "#00f"]}})
}

/// The x and y of every pixel of one colour.
fn pixels(chart: &Chart, color: [u8; 3]) -> Vec<[usize; 2]> {
    let (width, pixels) = decode(&chart.png);
    (0..pixels.len()).filter(|&index| pixels[index] == color).map(|index| [index % width, index / width]).collect()
}

/// The first and last pixel of one colour on x, and on y.
fn bounds(chart: &Chart, color: [u8; 3]) -> [[usize; 2]; 2] {
    let pixels = pixels(chart, color);
    [0, 1].map(|axis| {
        let values = || pixels.iter().map(|pixel| pixel[axis]);
        [values().min().unwrap(), values().max().unwrap()]
    })
}

fn assert_three_to_one(chart: &Chart) {
    let ratio = pixels(chart, BLUE).len() as f64 / pixels(chart, RED).len() as f64;
    assert!((ratio - 3.0).abs() < 0.1, "{ratio}");
}

#[test]
fn bars_areas_and_slices_are_in_proportion() {
    let data = table("x,c,v\n1,a,1\n1,b,1\n1,b,2\n2,a,1\n2,b,3\n");
    let (x, v) = (json!({"field": "x", "type": "ordinal"}), json!({"field": "v"}));
    let chart = |mark, mut encoding: Value| {
        encoding["color"] = red_and_blue();
        let chart = draw(&data, &json!({"mark": {"type": mark, "opacity": 1}, "encoding": encoding})).unwrap();
        assert_three_to_one(&chart);
        (bounds(&chart, RED), bounds(&chart, BLUE))
    };
    let (red, blue) = chart("bar", json!({"x": x, "y": v}));
    assert_eq!((red[0], red[1][1] + 1), (blue[0], blue[1][0]), "stacked");
    let (red, blue) = chart("bar", json!({"y": x, "x": v}));
    assert_eq!((red[1], red[0][1] + 1), (blue[1], blue[0][0]), "horizontal");
    let (red, blue) = chart("bar", json!({"x": x, "y": v, "xOffset": {"field": "c"}}));
    assert!(red[1][1] == blue[1][1] && red[0][0] < blue[0][0], "grouped");
    chart("area", json!({"x": x, "y": {"field": "v", "stack": "normalize"}}));
    chart("arc", json!({"theta": v}));
}

#[test]
fn a_log_scale_spaces_powers_evenly() {
    let encoding = json!({"x": {"field": "c"}, "y": {"field": "v", "scale": {"type": "log", "domain": [1, 1e4]}}, "color": red_and_blue()});
    let chart = draw(&table("c,v\na,10\nb,1000\nb,-5\n"), &json!({"mark": "bar", "encoding": encoding})).unwrap();
    assert_three_to_one(&chart);
    assert_eq!(chart.notes, ["a log scale cannot show zero or less; values left out: 1"]);
}

#[test]
fn aggregates_draw_what_their_results_would() {
    let rows = table("c,v\na,1\na,2\na,9\na,\nb,4\nb,6\n");
    let results = [("sum", 12, 10), ("mean", 4, 5), ("median", 2, 5), ("min", 1, 4), ("max", 9, 6), ("count", 4, 2)];
    for (operation, a, b) in results {
        let spec = |y: Value| json!({"mark": "bar", "encoding": {"x": {"field": "c"}, "y": y}});
        let computed = draw(&rows, &spec(json!({"field": "v", "aggregate": operation, "title": "v"}))).unwrap();
        let given = draw(&table(&format!("c,v\na,{a}\nb,{b}\n")), &spec(json!({"field": "v"}))).unwrap();
        assert!(computed.png == given.png, "{operation}");
    }
}

#[test]
fn sorting_draws_what_sorted_rows_would() {
    let spec = |sort| json!({"mark": "bar", "encoding": {"x": {"field": "c", "sort": sort}, "y": {"field": "v"}}});
    let rows = |order: [&str; 3]| table(&format!("c,v\n{}\n", order.join("\n")));
    let (a, b, c) = ("a,2", "b,3", "c,1");
    let sorts = [
        (json!("ascending"), [a, b, c]),
        (json!("descending"), [c, b, a]),
        (json!("-y"), [b, a, c]),
        (json!("y"), [c, a, b]),
        (json!(["c"]), [c, a, b]),
    ];
    for (sort, order) in sorts {
        let sorted = draw(&rows([b, c, a]), &spec(sort.clone())).unwrap();
        assert!(sorted.png == draw(&rows(order), &spec(Value::Null)).unwrap().png, "{sort}");
    }
}

#[test]
fn a_fold_draws_what_long_rows_in_any_order_would() {
    let mut spec =
        json!({"mark": "line", "encoding": {"x": {"field": "x"}, "y": {"field": "v"}, "color": {"field": "c"}}});
    let long = draw(&table("x,c,v\n3,b,1\n1,a,5\n1,b,2\n3,a,4\n2,a,9\n2,b,0\n"), &spec).unwrap();
    spec["transform"] = json!([{"fold": ["a", "b"], "as": ["c", "v"]}]);
    assert!(draw(&table("x,a,b\n1,5,2\n2,9,0\n3,4,1\n"), &spec).unwrap().png == long.png);
}

#[test]
fn a_bin_holds_its_lower_edge_and_the_last_its_upper_too() {
    let x = json!({"field": "v", "bin": {"step": 0.1}});
    let spec = json!({"mark": "bar", "encoding": {"x": x, "y": {"aggregate": "count"}}});
    let png = |csv| draw(&table(csv), &spec).unwrap().png;
    assert!(png("v\n0.1\n0.3\n0.3\n0.5\n") == png("v\n0.15\n0.35\n0.35\n0.45\n"));
}

fn red_line(values: Vec<f64>) -> Chart {
    let x = Column::new("x", Values::Int((0..values.len() as i64).collect()));
    let encoding = json!({"x": {"field": "x"}, "y": {"field": "y", "scale": {"domain": [-1, 1]}}});
    let spec = json!({"mark": {"type": "line", "color": "#f00", "strokeWidth": 2}, "encoding": encoding});
    draw(&Table::new(vec![x, Column::new("y", Values::Float(values))]).unwrap(), &spec).unwrap()
}

#[test]
fn one_spike_in_many_points_keeps_its_full_height() {
    let [top, bottom] = bounds(&red_line(vec![-1.0, -1.0, 1.0, 1.0]), RED)[1];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..4 {
        let mut values = vec![0.0; 100_000];
        values[random.usize(..50_000)] = 1.0;
        values[random.usize(50_000..100_000)] = -1.0;
        let [high, low] = bounds(&red_line(values), RED)[1];
        assert!(high.abs_diff(top) <= 1 && low.abs_diff(bottom) <= 1, "{high}..{low}, not {top}..{bottom}");
    }
}

#[test]
fn nulls_leave_gaps_and_a_lone_value_is_a_dot() {
    let chart = red_line(vec![0.0, 0.0, f64::NAN, 0.0, f64::INFINITY, 0.0, 0.0]);
    let mut columns: Vec<_> = pixels(&chart, RED).into_iter().map(|[x, _]| x).collect();
    columns.sort();
    assert_eq!(columns.chunk_by(|a, b| b - a <= 1).count(), 3);
    assert!(chart.notes[0].contains("infinite"), "{:?}", chart.notes);
}

#[test]
fn effort_changes_only_the_size_and_a_job_always_gives_the_same_bytes() {
    let wave = |name, length| Column::new(name, Values::Float((0..2000).map(|x| f64::from(x % length)).collect()));
    let columns = [wave("x", 2000), wave("a", 70), wave("b", 90), wave("c", 110)];
    // One series fits in 16 colours, which are packed two to a byte; an odd width leaves half a byte over.
    for (count, theme, scale) in [(2, Theme::Light, 1), (4, Theme::Dark, 2)] {
        let data = Table::new(columns[..count].to_vec()).unwrap();
        let png = |effort| render(None, &data, &Options { width: 301, effort, theme, scale, ..small() }).unwrap().png;
        let (fast, smallest) = (png(Effort::Fast), png(Effort::Smallest));
        assert!(fast == png(Effort::Fast) && decode(&fast) == decode(&smallest) && smallest.len() < fast.len());
        assert_eq!(decode(&fast).0, 301 * scale as usize);
        assert_eq!(decode(&fast).1[0] == [255; 3], theme == Theme::Light);
    }
}
