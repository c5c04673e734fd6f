//! How often a bisection is right, over made-up histories: 1,000 for each row, or as many as `HISTORIES` says.
//! An argument picks the rows whose names contain it.

#[path = "../tests/support/faults.rs"]
mod faults;
#[path = "../tests/support/histories.rs"]
mod histories;
#[path = "../tests/support/slowdowns.rs"]
mod slowdowns;

use slowdowns::Shape;

const FAULTS: [(&str, f64); 3] = [("fault in 100%", 1.0), ("fault in 30%", 0.3), ("fault in 10%", 0.1)];
const SLOWDOWNS: [(&str, Shape); 5] = [
    ("slowdown in one step", Shape { steps: 1, drifts: false }),
    ("slowdown in two steps", Shape { steps: 2, drifts: false }),
    ("slowdown in one step and a drift", Shape { steps: 1, drifts: true }),
    ("slowdown in a drift alone", Shape { steps: 0, drifts: true }),
    ("no slowdown", Shape { steps: 0, drifts: false }),
];

fn main() {
    let count: u32 = std::env::var("HISTORIES").map_or(1000, |text| text.parse().expect("HISTORIES is a number"));
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let each = |total: u32| f64::from(total) / f64::from(count);
    for (name, rate) in FAULTS.into_iter().filter(|(name, _)| name.contains(&filter)) {
        let faults::Tally { named, in_range, wrong, missed, compiles, runs } = faults::simulate(0..count.into(), rate);
        println!(
            "{name}: {named} named, {in_range} inside the range, {wrong} wrong, {missed} missed; \
             {:.1} compiles and {:.1} runs each",
            each(compiles),
            each(runs),
        );
    }
    for (name, shape) in SLOWDOWNS.into_iter().filter(|(name, _)| name.contains(&filter)) {
        let slowdowns::Tally { named, in_range, wrong, missed, nothing_to_bisect, compiles, timing_jobs } =
            slowdowns::simulate(0..count.into(), shape);
        println!(
            "{name}: {named} named, {in_range} inside the range, {wrong} wrong, {missed} missed, \
             {nothing_to_bisect} nothing to bisect; {:.1} compiles and {:.1} timing jobs each",
            each(compiles),
            each(timing_jobs),
        );
    }
}
