//! The words of column names and labels that the default spec recognises. Each list is separated by spaces.
//!
//! A name matches a word with or without a final `s`.

/// As a name's last word: the column identifies or numbers something.
pub const IDENTIFIER: &str = "id uid uuid guid key code no nr num number nummer zip zipcode postcode postal fips sku \
    isbn ean upc gtin ssn phone mobile fax account version port pid idx rowname rowid etag hash rank ranking \
    partitionkey rowkey plz cep ref";
/// As a whole name, in the singular: the number of the thing that a row is about.
pub const ENTITY: &str = "order invoice ticket transaction receipt booking case respondent employee student member \
    person";
/// A table with one of these has a row for each sale, so its `value` is money.
pub const TRANSACTION: &str = "order invoice transaction deal customer product donor payment";
/// As a whole name: the column numbers the rows.
pub const ROW_INDEX: &str = "index unnamed row rownum obs observation record seq serial sn sno line";
/// As a name's last word: text that is different in nearly every row, and too long for a label.
pub const FREE_TEXT: &str = "url uri link href email comment description note text body message address uuid guid";
/// Whole numbers under these names stand for categories.
pub const CATEGORY: &str = "sex gender cluster class pclass group type category cat status state region district zone \
    area store shop branch dept department team site station sensor device machine subject patient participant user \
    customer product item species variety treatment trt diet block batch plot tier label segment cohort race flag \
    strata stratum replicate firm company country county sector industry school series \
    level grade season weekday dow";
/// Those of [`CATEGORY`] that may as well be measured.
pub const CATEGORY_OR_MEASURE: &str = "level area grade";
/// A category under these names says what the value in another column measures.
pub const VARIABLE: &str = "variable metric indicator parameter currency";

pub const YEAR: &str = "year yr fy yyyy jahr año ano année annee anno jaar år rok vintage season";
pub const MONTH: &str = "month mon mo mm monat mes mois mese maand";
pub const QUARTER: &str = "quarter qtr quartal trimestre";
pub const DAY: &str = "day dd tag dia día jour";
pub const HOUR: &str = "hour hr hh";
/// Numbers under these names may be days since 1899-12-30, as in Excel.
pub const DATE: &str = "date datetime timestamp day week month period dt datum fecha data";
/// Numbers under these names may be seconds, or their fractions, since 1970.
pub const INSTANT: &str = "date datetime timestamp time ts epoch unix utc created updated modified dt day month";
/// Times that are about the record or the person, rather than about the measures.
pub const SECONDARY_TIME: &str = "birth born dob birthday updated modified timestamp end due expiry expires founded \
    built established since";
/// A variable that others are plotted against.
pub const AXIS: &str = "x t time step epoch iteration iter trial round generation day week hour minute second month \
    quarter period age dose conc concentration depth wavelength frequency position distance elapsed episode";
pub const LATITUDE: &str = "latitude lat";
pub const LONGITUDE: &str = "longitude lon lng long";

/// Ratios and statistics, which are never summed.
pub const STATISTIC: &str = "avg average mean median rate ratio pct perc percent percentage per percap capita share \
    proportion prop fraction index score rating probability prob min max minimum maximum std stdev sd variance \
    percentile p50 p90 p95 p99 growth margin density standard";
/// As a name's first word: the column counts things.
pub const COUNT: &str = "n num number count no";
/// These add up.
pub const TOTAL: &str = "total sum subtotal count cnt number qty quantity freq";
/// Quantities that are measured. Columns of different ones do not share an axis.
pub const MEASURED: &str = "price temp temperature humidity pressure wind precipitation precip rain rainfall speed \
    velocity mass weight height length width depth size age delay duration latency time distance salary wage income \
    fare discount level altitude elevation voltage current power load usage utilization cpu memory expectancy expect \
    bmi ph accuracy yield celsius fahrenheit degree satisfaction mbps hz force star room bedroom bathroom \
    cholesterol reading dew rent";
/// What a business table is about. They add up, and are drawn before other measures.
pub const HEADLINE: &str = "sale revenue amount amt turnover profit spend spending umsatz betrag ventas ventes \
    montant importe importo omzet 销售额 金额 売上 金額";
/// These add up over categories and over time.
pub const FLOW: &str = "bill cost expense expenditure budget gross net tax fee payment paid debit credit earning \
    receipt order unit sold volume death case birth visit visitor view click impression download request session \
    signup conversion transaction passenger vote goal byte hour kwh mwh gwh generation consumption production \
    emission export import gdp menge anzahl points errors gmv refund donation payout commission purchase charge \
    booking lead ticket call kosten quantité cantidad 数量";
/// These add up over categories, but not over time.
pub const STOCK: &str = "population pop people balance inventory stock headcount employee employment staff \
    subscriber follower member capacity asset debt cumulative cum running ytd mrr arr";
/// What other measures are thought to explain, and so the y of points.
pub const OUTCOME: &str = "price salary wage score mpg yield target outcome response";
/// Measures that describe another measure or the subject, and are drawn last.
pub const AUXILIARY: &str = "age se sd std stdev stderr ci lower upper moe weighting";

/// A name's last word, and the unit that it stands for.
pub const UNITS: [(&str, &str); 30] = [
    ("mg", "mg"),
    ("g", "g"),
    ("kg", "kg"),
    ("lb", "lb"),
    ("lbs", "lb"),
    ("mm", "mm"),
    ("cm", "cm"),
    ("m", "m"),
    ("km", "km"),
    ("ft", "ft"),
    ("ms", "ms"),
    ("s", "s"),
    ("sec", "s"),
    ("c", "°C"),
    ("f", "°F"),
    ("usd", "USD"),
    ("eur", "EUR"),
    ("gbp", "GBP"),
    ("pct", "%"),
    ("kb", "kB"),
    ("mb", "MB"),
    ("gb", "GB"),
    ("kw", "kW"),
    ("kwh", "kWh"),
    ("mwh", "MWh"),
    ("hpa", "hPa"),
    ("mph", "mph"),
    ("kph", "km/h"),
    ("kmh", "km/h"),
    ("ppm", "ppm"),
];

/// Words that titles spell out.
pub const ABBREVIATIONS: [(&str, &str); 6] = [
    ("pop", "population"),
    ("temp", "temperature"),
    ("precip", "precipitation"),
    ("avg", "average"),
    ("qty", "quantity"),
    ("amt", "amount"),
];

/// In English, German, French and Spanish.
pub const MONTH_NAMES: [&str; 4] = [
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
];
pub const WEEKDAY_NAMES: &str = "monday tuesday wednesday thursday friday saturday sunday";
pub const QUARTER_NAMES: &str = "q1 q2 q3 q4";
/// Scales of categories, each from low to high, with `_` for a space.
pub const ORDINAL_SCALES: [&str; 4] = [
    "none very_low low medium moderate high very_high critical",
    "xs s small m medium l large xl xxl",
    "very_poor poor fair average good very_good excellent premium ideal",
    "strongly_disagree disagree neutral agree strongly_agree",
];
