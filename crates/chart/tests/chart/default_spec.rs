//! The chart that is chosen when there is no spec.

use std::collections::HashSet;

use fastrand::Rng;
use lazulite_chart::{Hints, Options, Plan, Result, Spec};
use serde_json::Value;

use crate::{format_marks, list_marks, table};

struct Choice {
    spec: Value,
    marks: Vec<Value>,
    notes: String,
}

impl Choice {
    fn format(&self, channels: &str) -> String {
        format_marks(&self.marks, &Vec::from_iter(channels.split(' ')))
    }

    fn get_mark_type(&self) -> &str {
        self.spec["mark"].as_str().or(self.spec["mark"]["type"].as_str()).unwrap()
    }

    fn sum_channel(&self, channel: &str) -> f64 {
        self.marks.iter().filter_map(|mark| mark[channel].as_f64()).sum()
    }
}

/// Hints from flags such as `x=day y=a y=b`.
fn parse_hints(flags: &str) -> Hints {
    let mut hints = Hints::default();
    for (name, value) in flags.split_whitespace().map(|flag| flag.split_once('=').unwrap()) {
        match name {
            "x" => hints.x = Some(value.into()),
            "y" => hints.y.push(value.into()),
            "color" => hints.color = Some(value.into()),
            "mark" => hints.style = Some(value.parse().unwrap()),
            _ => hints.aggregate = Some(value.parse().unwrap()),
        }
    }
    hints
}

fn try_choose(csv: &str, flags: &str) -> Result<Choice> {
    let mut table = table(csv);
    let plan = Plan::from_hints(&parse_hints(flags), &mut table, &Options::default())?;
    Ok(Choice {
        spec: serde_json::to_value(plan.spec()).unwrap(),
        marks: list_marks(&plan)?,
        notes: plan.notes().join("; "),
    })
}

fn choose(csv: &str, flags: &str) -> Choice {
    try_choose(csv, flags).unwrap()
}

fn generate_csv(header: &str, row_count: usize, format_row: impl FnMut(usize) -> String) -> String {
    format!("{header}\n{}\n", Vec::from_iter((0..row_count).map(format_row)).join("\n"))
}

fn format_hour(hour: usize) -> String {
    jiff::civil::date(2020, 1, 1)
        .at(0, 0, 0, 0)
        .saturating_add(jiff::SignedDuration::from_hours(hour as i64))
        .to_string()
}

const ORDERS: &str = "order_id,day,amount,price\n1,2024-01-01,10,2\n2,2024-01-01,30,4\n3,2024-01-02,5,8\n";

#[test]
fn repeated_x_sums_amounts_and_averages_measurements() {
    for flags in ["", "x=day", "y=amount y=price"] {
        let choice = choose(ORDERS, flags);
        assert_eq!(choice.format("row y"), "amount 40, amount 5, price 3, price 8", "{flags}");
        let labels = choice.spec["encoding"]["row"]["header"]["labelExpr"].as_str().unwrap();
        assert!(labels.contains("Total amount") && labels.contains("Mean price"), "{labels}");
    }
    let choice = choose(ORDERS, "y=amount aggregate=max");
    assert_eq!(choice.format("y"), "30, 5");
    assert_eq!(choice.spec["encoding"]["y"]["title"], "Maximum amount");
    assert_eq!(choose(ORDERS, "aggregate=count").format("y"), "2, 1");
}

#[test]
fn repeated_x_is_split_by_its_key() {
    let get_color = |csv| choose(csv, "mark=line").spec["encoding"]["color"]["field"].clone();
    assert_eq!(get_color("x,unit,city,t\n1,C,Oslo,3\n1,C,Rome,16\n2,C,Oslo,4\n2,C,Rome,15\n"), "city");
    assert_eq!(get_color("x,city,t\n1,Oslo,3\n2,Oslo,4\n3,Oslo,4\n2,Rome,16\n3,Rome,15\n"), "city");
    assert_eq!(get_color("x,sky,t\n1,rain,3\n2,sun,16\n3,rain,4\n"), Value::Null);
    let in_turn =
        generate_csv("time,sensor,level", 12, |row| format!("{},{}", format_hour(row), ["a,1", "b,90"][row % 2]));
    assert_eq!(get_color(&in_turn), "sensor");
}

#[test]
fn identifiers_years_and_codes_are_not_measures() {
    let csv = "Unnamed: 0,CustomerID,zip,founded,region,sales\n0,71,98101,1999,N,5\n1,12,10001,1999,S,7\n";
    assert_eq!(choose(csv, "").format("x y"), "N 5, S 7");
    assert_eq!(choose(",boys,freq\n1,0,3\n2,1,9\n3,2,4\n", "").format("x y"), "0 3, 1 9, 2 4");
    let panel = generate_csv("plant,year,output", 30, |row| {
        format!("{},{},{}.5", 1 + row * 9 / 30, 2000 + row % 3, row * 7 % 11)
    });
    assert_eq!(choose(&panel, "").spec["encoding"]["y"]["field"], "output");
    let stores = generate_csv("store,revenue", 12, |row| format!("{},{row}", 101 + row % 2));
    assert_eq!(choose(&stores, "").format("x y"), "101 30, 102 36");
}

#[test]
fn numeric_and_split_dates_become_times() {
    let cases = [
        ("day,n\n20241231,1\n20250101,3\n", "2024-12-31, 2025-01-01"),
        ("month,n\n202412,1\n202501,3\n", "2024-12-01, 2025-01-01"),
        ("created_at,n\n1704067200,1\n1704070800,3\n", "2024-01-01T00:00:00, 2024-01-01T01:00:00"),
        ("year,month,n\n2024,12,1\n2025,1,3\n", "2024-12-01, 2025-01-01"),
        ("year,month,n\n2024,Nov,1\n2024,Dec,3\n", "2024-11-01, 2024-12-01"),
        ("year,quarter,n\n2024,Q4,1\n2025,Q1,3\n", "2024-10-01, 2025-01-01"),
        ("year,month,day,n\n2024,2,28,1\n2024,2,29,3\n", "2024-02-28, 2024-02-29"),
        ("year,week,n\n2024,52,1\n2025,1,3\n", "2024-12-26, 2025-01-04"),
        ("Jahr,Monat,n\n2024,Mai,1\n2024,Juni,3\n", "2024-05-01, 2024-06-01"),
        ("city,2022,2021,2023\nOslo,1,2,3\n", "2021, 2022, 2023"),
        ("month,n\nMar,1\nJan,3\nFeb,2\n", "Jan, Feb, Mar"),
    ];
    for (csv, expected) in cases {
        assert_eq!(choose(csv, "").format("x"), expected, "{csv}");
    }
}

#[test]
fn unreadable_measure_is_an_error_unless_rows_are_counted() {
    let csv = "day,revenue\n2024-01-01,1.2k\n2024-01-02,3.4k\n2024-01-03,5k\n";
    let error = try_choose(csv, "").err().unwrap().to_string();
    assert!(error.contains(r#""revenue""#) && error.contains("1.2k") && error.contains("--aggregate count"), "{error}");
    assert_eq!(choose(csv, "aggregate=count").sum_channel("y"), 3.0);
    for csv in ["name,load\na,12 kg\nb,7 kg\n", "name,result\na,1:02:03\nb,1:10:00\n"] {
        assert!(try_choose(csv, "").err().unwrap().to_string().contains("which are not numbers"), "{csv}");
    }
    let counted = choose("city\nOslo\nRome\nOslo\n", "");
    assert_eq!(counted.format("x y"), "Oslo 2, Rome 1");
    assert!(counted.notes.contains("rows are counted"));
}

#[test]
fn total_rows_are_left_out() {
    let pie = choose("region,n\nNorth,1\nSouth,2\nAll regions,3\n", "mark=pie");
    assert_eq!(pie.format("color theta"), "South 2, North 1");
    assert_eq!(pie.spec["title"]["subtitle"], "Not shown: All regions");
    let by_year = "year,sex,deaths\n2020,Total,3\n2020,F,1\n2020,M,2\n2021,Total,7\n2021,F,3\n2021,M,4\n";
    assert_eq!(choose(by_year, "").sum_channel("y"), 10.0);
    assert_eq!(choose("item,n\nAll Purpose Flour,120\nRye,30\nOat,30\n", "").marks.len(), 3);
    assert_eq!(choose("firm,n\nShell,1\nTotal,4\nBP,2\n", "").format("x"), "Shell, Total, BP");
}

#[test]
fn spellings_of_one_label_are_one_category() {
    assert_eq!(
        choose("city,sales\nMálaga,1\nMa\u{301}laga,2\nMálaga.,4\nOslo,2\n", "").format("x y"),
        "Málaga 7, Oslo 2"
    );
    assert_eq!(choose("region,sales\nNorth,1\nNORTH ,2\nSouth,2\n", "").format("x y"), "North 3, South 2");
}

#[test]
fn many_categories_keep_largest_and_other() {
    let csv = generate_csv("product,sales", 100, |row| format!("Product number {row},{row}"));
    let bars = choose(&csv, "");
    assert_eq!(bars.marks.len(), 21);
    assert!(bars.format("y x").starts_with("Product number 99 99") && bars.format("y x").ends_with("Other 3160"));
    assert_eq!(choose(&csv, "mark=pie").sum_channel("theta"), 4950.0);
    let lines = choose(&generate_csv("year,city,sales", 90, |row| format!("{},c{},1", 2000 + row / 30, row % 30)), "");
    assert_eq!((lines.marks.len(), lines.sum_channel("y")), (21, 90.0));
}

#[test]
fn dense_times_get_coarser_unit_and_keep_total() {
    let csv = generate_csv("time,visits", 24 * 200 + 2, |row| format!("{},{}", format_hour(row), row % 2));
    let choice = choose(&csv, "");
    assert_eq!((choice.marks.len(), choice.sum_channel("y")), (201, 2401.0));
    assert!(choice.spec["title"]["subtitle"].as_str().unwrap().starts_with("The last day is partial"));
    assert_eq!(choose(&csv, "mark=line").marks.len(), 4802);
    let stock = choose(&csv.replace("visits", "inventory"), "");
    assert_eq!(stock.marks[0]["y"], 0.5);
}

#[test]
fn repeated_attribute_is_not_summed() {
    let csv = generate_csv("state,population", 15, |row| format!("s{},{}", row % 5, 100 + row % 5));
    assert_eq!(choose(&csv, "").sum_channel("y"), 510.0);
}

#[test]
fn last_noun_of_name_decides_aggregate() {
    let get_aggregate = |name: &str| {
        let spec = choose(&format!("team,{name}\na,3\na,50\nb,7\n"), "").spec;
        spec["encoding"]["y"]["aggregate"].as_str().unwrap().to_owned()
    };
    for name in ["employee_age", "stock_price", "download_mbps", "total_cholesterol", "standard_error", "unit_cost"] {
        assert_eq!(get_aggregate(name), "mean", "{name}");
    }
    for name in ["revenue_north", "total_price", "num_rooms", "Cost Total", "deaths_male", "mobile_visits", "montant"] {
        assert_eq!(get_aggregate(name), "sum", "{name}");
    }
}

#[test]
fn names_and_values_tell_amounts_from_keys_and_times() {
    for key in ["Order", "Order #", "orderid", "id_cliente", "Kundennummer", "订单号", "ref"] {
        let csv = format!("{key},region,sales\n1001,N,5\n1007,N,7\n1009,S,1\n");
        assert_eq!(choose(&csv, "").format("x y"), "N 12, S 1", "{key}");
    }
    let amounts = [
        ("close", 1950),
        ("sales_last_year", 1950),
        ("year_to_date", 45_000),
        ("cash_on_hand", 900_000_000),
        ("mobile", 5),
    ];
    for (name, amount) in amounts {
        let csv = format!("city,{name}\nOslo,{amount}\nRome,{}\n", amount + 1);
        assert_eq!(choose(&csv, "").sum_channel("y"), f64::from(2 * amount + 1), "{name}");
    }
}

#[test]
fn stocks_and_units_are_not_summed_together() {
    let population = "year,country,population\n2020,A,10\n2021,A,12\n2020,B,20\n2021,B,22\n";
    assert_eq!(choose(population, "x=country").format("x y"), "B 21, A 11");
    let currencies = "region,currency,amount\nN,USD,1\nN,JPY,150\nN,USD,2\nS,USD,4\n";
    assert_eq!(choose(currencies, "").format("x color y"), "N JPY 150, N USD 3, S USD 4");
    let meter = generate_csv("time,total_cases", 4_800, |row| format!("{},{}", format_hour(row), row * row / 100));
    assert_eq!(choose(&meter, "").spec["encoding"]["y"]["aggregate"], "mean");
    let rare_costs = generate_csv("time,total_cost", 4_800, |row| {
        format!("{},{}", format_hour(row), row * usize::from(row % 50 == 0))
    });
    assert_eq!(choose(&rare_costs, "").spec["encoding"]["y"]["aggregate"], "sum");
    let fixed_prices = generate_csv("plan,revenue", 15, |row| format!("p{},{}", row % 5, 10 + row % 5));
    assert_eq!(choose(&fixed_prices, "").sum_channel("y"), 180.0);
}

#[test]
fn unordered_measures_get_points_or_bins() {
    let mut random = Rng::with_seed(1);
    let csv = generate_csv("height_cm,BodyWeight", 50, |_| format!("{},{}", random.u8(..), random.u8(..)));
    let points = choose(&csv, "");
    assert_eq!((points.get_mark_type(), points.marks.len()), ("point", 50));
    assert_eq!(points.spec["title"]["text"], "Body weight vs. height");
    let histogram = choose(&csv, "mark=histogram");
    assert!(histogram.sum_channel("y") == 50.0 && histogram.marks[0]["x2"].is_number());
}

fn generate_table(random: &mut Rng) -> (String, Vec<&'static str>) {
    let mut names =
        ["date", "year", "month", "id", "city", "product", "sales", "temp", "share", "x", "a.b", "lat", "lon", "key"];
    random.shuffle(&mut names);
    let names = names[..random.usize(1..7)].to_vec();
    let cardinality = [1, 2, 5, 12, 400][random.usize(..5)];
    let row_count = [1, 3, 30, 300][random.usize(..4)];
    let format_row = |row: usize| {
        let format_cell = |name: &&str| match (*name, random.usize(..cardinality)) {
            _ if row > 0 && random.u8(..40) == 0 => String::new(),
            ("date", level) => format_hour(level * 30),
            ("year", level) => (1700 + level).to_string(),
            ("month", level) => (1 + level % 12).to_string(),
            ("id", _) => row.to_string(),
            ("city" | "key", level) => format!("c{level}"),
            ("product", level) => format!("A product with a long name no {level}"),
            ("sales", _) => format!("${}", random.u32(..)),
            ("share", _) => format!("{}%", random.u8(..100)),
            _ => (f64::from(random.i8(-80..80)) / 2.0).to_string(),
        };
        Vec::from_iter(names.iter().map(format_cell)).join(",")
    };
    (generate_csv(&names.join(","), row_count, format_row), names)
}

#[test]
fn any_table_fits_any_size_and_no_line_repeats_x() {
    const CASES: u64 = 300;
    let mut drawn_count = 0;
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let (csv, names) = generate_table(random);
        let mut flags = String::new();
        for flag in ["x", "y", "y", "color"] {
            if random.u8(..5) == 0 {
                flags += &format!(" {flag}={}", names[random.usize(..names.len())]);
            }
        }
        if let Some(mark) = ["line", "area", "bar", "point", "histogram", "pie"].get(random.usize(..14)) {
            flags += &format!(" mark={mark}");
        }
        let [width, height] =
            [[240, 160], [240, 700], [900, 160], [480, 320], [random.u32(240..800), random.u32(160..600)]]
                [random.usize(..5)];
        let options = Options { width, height, ..Options::default() };
        let case = format!("seed {seed}, {width}x{height}, {names:?},{flags}");
        let mut source = table(&csv);
        let result = Plan::from_hints(&parse_hints(&flags), &mut source, &options);
        let result = result.and_then(|plan| {
            Ok((plan.render(&options)?, list_marks(&plan)?, serde_json::to_value(plan.spec()).unwrap()))
        });
        let (chart, marks, spec) = match result {
            Ok(result) => result,
            Err(error) => {
                let causes = ["which are not numbers", "a pie ", "nothing to draw"];
                assert!(
                    !flags.is_empty() && causes.iter().any(|cause| error.to_string().contains(cause)),
                    "{case}: {error}"
                );
                continue;
            }
        };
        drawn_count += 1;
        let choice = Choice { spec, marks, notes: String::new() };
        if matches!(choice.get_mark_type(), "line" | "area") {
            let axis = if choice.spec["encoding"]["y"]["type"] == "quantitative" { "x" } else { "y" };
            let keys =
                HashSet::<_>::from_iter(choice.marks.iter().map(|mark| [&mark[axis], &mark["color"], &mark["row"]]));
            assert_eq!(keys.len(), choice.marks.len(), "{case}");
        }
        let emitted = Spec::from_json(&choice.spec.to_string()).unwrap();
        assert!(crate::render(Some(&emitted), &table(&csv), &options).unwrap().png == chart.png, "{case}");
    }
    assert!(drawn_count > CASES * 3 / 4, "only {drawn_count} cases made a chart");
}
