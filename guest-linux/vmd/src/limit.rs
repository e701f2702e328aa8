//! Limits on how often a VM can make something happen.

use std::time::{Duration, Instant};

/// Allows a burst, and then one each period.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    period: Duration,
    allowance: Duration,
    /// When all that was allowed so far will have been paid off.
    paid_off: Option<Instant>,
}

impl Limit {
    pub fn new(burst: u32, period: Duration) -> Self {
        Self { period, allowance: period * (burst - 1), paid_off: None }
    }

    /// The time from `now` until one more is allowed.
    pub fn wait(&self, now: Instant) -> Duration {
        self.debt(now).saturating_sub(self.allowance)
    }

    pub fn allows(&mut self, now: Instant) -> bool {
        let allows = self.wait(now).is_zero();
        if allows {
            self.paid_off = Some(now + self.debt(now) + self.period);
        }
        allows
    }

    fn debt(&self, now: Instant) -> Duration {
        self.paid_off.map_or(Duration::ZERO, |paid_off| paid_off.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_a_burst_then_one_each_period_and_saves_up_no_more() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut limit = Limit::new(3, second);
        let mut allowed_at = |at| (0..10).filter(|_| limit.allows(start + second * at)).count();
        assert_eq!([0, 0, 1, 3, 100].map(&mut allowed_at), [3, 0, 1, 2, 3]);
        assert_eq!(limit.wait(start + second * 100), second);
    }
}
