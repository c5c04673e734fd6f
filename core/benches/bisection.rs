//! How often a bisection is right, over 1,000 made-up histories for each rate of a flaky fault.

#[path = "../tests/support/histories.rs"]
mod histories;

fn main() {
    for rate in [1.0, 0.3, 0.1] {
        let histories::Tally { named, in_range, wrong, missed, compiles, runs } = histories::simulate(0..1000, rate);
        println!(
            "shows in {:.0}%: {named} named, {in_range} inside the range, {wrong} wrong, {missed} missed; {} compiles and {} runs each",
            100.0 * rate,
            compiles / 1000,
            runs / 1000
        );
    }
}
