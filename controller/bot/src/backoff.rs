//! How long a task or a write waits before its next try.

use backon::{BackoffBuilder, ExponentialBuilder};
use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(300);

/// One second, doubling with each try, up to five minutes.
pub(crate) fn after(tries: u32) -> Duration {
    let mut waits = ExponentialBuilder::new().with_max_delay(LONGEST).with_max_times(16).build();
    waits.nth(tries as usize).unwrap_or(LONGEST)
}

#[test]
fn waits_double_up_to_five_minutes() {
    assert_eq!([0, 1, 8, 9, 300].map(|tries| after(tries).as_secs()), [1, 2, 256, 300, 300]);
}
