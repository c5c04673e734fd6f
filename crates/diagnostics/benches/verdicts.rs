//! The error rates of timing verdicts, over 1,000 reshuffles of recorded processes.

#[path = "../tests/support/recordings.rs"]
mod recordings;

fn main() {
    let rates = recordings::simulate(1000);
    println!("identical programs: {:.1}% of runs raise an alarm", 100.0 * rates.false_alarms);
    println!(
        "identical programs: {:.2}% of rows are the same, after {:.1} pairs",
        100.0 * rates.same,
        rates.pairs_for_same
    );
    println!("3% planted above 30 µs: {:.2}% found", 100.0 * rates.planted_found);
    println!("all five real slowdowns found in {:.1}% of runs", 100.0 * rates.real_found);
}
