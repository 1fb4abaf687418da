//! `advise`: finds what makes a workload slow or dear, from its logs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::ensure;
use clap::builder::PossibleValuesParser;
use lazulite_advisor::{Advisor, Cost, Finding, LogInfo, Rule, UncheckedRule};
use lazulite_worker::printable;

use crate::flags::{LogSource, PriceArgs};
use crate::units::{show_bytes, show_count, show_usd};

const EXAMPLES: &str = "\
Examples:
  lazulite advise
  lazulite advise --since 1h --fail-on table-scan,missed-delete
  lazulite advise --fail-on repeated-download --min-count 10
  lazulite advise downloaded-logs/ PT1H.json --json";
const ANY_RULE: &str = "any";

/// Find scans, waste and throttling in an account's logs, and say how to fix them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print a JSON list of findings
    #[arg(long)]
    json: bool,

    /// Exit with an error if one of these rules has an occurrence, or if the log cannot show whether it has
    #[arg(long, value_name = "RULE,...", value_delimiter = ',', value_parser = rule_names())]
    fail_on: Vec<String>,

    /// The occurrences on one table, queue or container that make a finding. It applies to the rules of --fail-on, or
    /// without that to all [default: 1 for the rules of --fail-on, and 50 for most others]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    min_count: Option<u64>,

    #[command(flatten)]
    prices: PriceArgs,

    #[command(flatten)]
    source: LogSource,
}

fn rule_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.name()).chain([ANY_RULE]))
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (prices, mut advisor) = (args.prices.load()?, Advisor::default());
    let counts = args.source.read(|record| {
        advisor.observe(record);
        Ok(())
    })?;
    let info = LogInfo {
        logging: args.source.read_logging()?,
        unreadable_lines: counts.unreadable_lines,
        has_since: args.source.selection.since.is_some(),
        has_until: args.source.selection.until.is_some(),
    };
    let findings = advisor.findings_with_min_count(&prices, |rule| args.get_min_count(rule));
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&findings)?)?;
    } else {
        findings.iter().try_for_each(|finding| print(&mut out, finding))?;
    }
    eprintln!("Records read: {}. Findings: {}.", show_count(counts.records), findings.len());
    let rare_rules = advisor.list_rules_below_threshold(&findings);
    if !rare_rules.is_empty() {
        eprintln!("Too rare for a finding: {}. `--min-count 1` shows them.", join_names(rare_rules));
    }
    let mut unchecked = advisor.list_unchecked_rules(&info);
    for &rule in Rule::ALL.iter().filter(|&&rule| args.is_rule_listed(rule)) {
        if !unchecked.iter().any(|listed| listed.rule == rule) {
            unchecked.extend(advisor.check_coverage(rule, &info));
        }
    }
    print_unchecked(&unchecked);

    ensure!(
        advisor.judged() > 0 || args.fail_on.is_empty(),
        "--fail-on has no request to judge; those for logs, metrics and service properties do not count"
    );
    let has_finding = |rule: Rule| findings.iter().any(|finding| finding.rule == rule);
    let found = join_names(Rule::ALL.iter().copied().filter(|&rule| args.is_fatal(rule) && has_finding(rule)));
    ensure!(found.is_empty(), "found {found}");
    let inconclusive = join_names(unchecked.iter().map(|listed| listed.rule).filter(|&rule| args.is_fatal(rule)));
    ensure!(inconclusive.is_empty(), "--fail-on cannot check {inconclusive} with this log");
    Ok(())
}

impl Args {
    fn is_rule_listed(&self, rule: Rule) -> bool {
        self.fail_on.iter().any(|name| name == rule.name())
    }

    fn is_fatal(&self, rule: Rule) -> bool {
        self.is_rule_listed(rule) || self.fail_on.iter().any(|name| name == ANY_RULE)
    }

    fn get_min_count(&self, rule: Rule) -> Option<u64> {
        if self.fail_on.is_empty() { self.min_count } else { self.is_fatal(rule).then(|| self.min_count.unwrap_or(1)) }
    }
}

fn join_names(rules: impl IntoIterator<Item = Rule>) -> String {
    rules.into_iter().map(Rule::name).collect::<Vec<_>>().join(", ")
}

/// Prints one line for each reason.
fn print_unchecked(unchecked: &[UncheckedRule]) {
    let mut by_reason = BTreeMap::<&str, Vec<Rule>>::new();
    for UncheckedRule { rule, reason } in unchecked {
        by_reason.entry(reason).or_default().push(*rule);
    }
    for (reason, rules) in by_reason {
        eprintln!("Not checked, since {reason}: {}.", join_names(rules));
    }
}

fn print(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    writeln!(out, "{} in {}\n  {}", finding.rule.name(), printable(&finding.resource), printable(&finding.summary))?;
    for evidence in &finding.evidence {
        writeln!(out, "  {:>9}  {}", show_count(evidence.count), printable(&evidence.what))?;
    }
    let Cost { seconds, bytes, usd, usd_per_month, egress_usd, .. } = finding.cost;
    write!(out, "  Cost: {seconds:.1} s of requests, {} moved, {}", show_bytes(bytes as f64), show_usd(usd))?;
    if let Some(monthly) = usd_per_month {
        write!(out, " ({} a month at this pace)", show_usd(monthly))?;
    }
    if egress_usd > usd {
        write!(out, ", and {} more if sent to the internet", show_usd(egress_usd))?;
    }
    writeln!(out, ".\n  Fix:  {}", finding.fix)?;
    finding.caveat.iter().try_for_each(|caveat| writeln!(out, "  Note: {caveat}"))?;
    writeln!(out)
}
