//! Keeps a fuzzer from outrunning the target's SDK, which has a queue of as few as 30 events and
//! drops the rest without a word.

use std::time::{Duration, Instant};

use wafp_relay::Counts;

/// How many more answers of 500 than events there may be.
const MAX_LEAD: i64 = 10;
/// Each request under way may add an event, so there is a limit for the two together.
const MAX_EXPECTED: i64 = 24;
/// With no event for this long, the queue is empty, even on a busy machine.
const PAUSE: Duration = Duration::from_millis(250);
/// For a target whose answers of 500 do not all have an event, and which would be held too long.
const SHORT_PAUSE: Duration = Duration::from_millis(20);
/// A target may send events for ever, or never answer.
const MAX_HOLD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Pace {
    /// The lead of errors over events at which the queue is empty.
    level: i64,
    holding_since: Option<Instant>,
    crowded_since: Option<Instant>,
    /// The last hold ended with events missing.
    was_in_vain: bool,
}

/// What the sink has got so far.
#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    pub count: u64,
    pub last: Option<Instant>,
}

impl Pace {
    /// Whether events have come, and one for each of the latest of `errors` answers of 500.
    pub fn is_caught_up(&self, errors: u64, events: Arrivals) -> bool {
        events.count > 0 && errors as i64 - events.count as i64 <= self.level
    }

    /// Whether requests have to wait.
    pub fn must_wait(&mut self, counts: Counts, events: Arrivals, now: Instant) -> bool {
        let lead = counts.errors as i64 - events.count as i64;
        // An event can come before its answer has ended.
        self.level = self.level.min(lead + counts.under_way as i64);
        // A target that has sent nothing may have no SDK, and is waited for ever more rarely.
        let allowed = if events.count == 0 { MAX_LEAD.max(self.level) } else { MAX_LEAD };
        if self.holding_since.is_none() && lead - self.level < allowed {
            let queued = (lead - self.level).clamp(0, MAX_LEAD);
            let is_crowded = queued + counts.under_way as i64 >= MAX_EXPECTED;
            self.crowded_since = self.crowded_since.or(Some(now)).filter(|_| is_crowded);
            return self.crowded_since.is_some_and(|since| now < since + MAX_HOLD);
        }
        let since = *self.holding_since.get_or_insert(now);
        let last = events.last.map_or(since, |last| last.max(since));
        let pause = if self.was_in_vain { SHORT_PAUSE } else { PAUSE };
        let is_missing = lead > self.level;
        if is_missing && now < (last + pause).min(since + MAX_HOLD) {
            return true;
        }
        *self = Self { level: lead, was_in_vain: is_missing, ..Self::default() };
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends 1,000 failing requests, one in each `request_ms`, while an SDK sends an event in each
    /// `event_ms`. Returns the longest queue, and for how many milliseconds requests waited.
    fn simulate(request_ms: u64, event_ms: u64) -> (u64, u64) {
        let (start, mut pace, mut events) = (Instant::now(), Pace::default(), Arrivals::default());
        let (mut errors, mut longest, mut waited) = (0, 0, 0);
        for time in 1..100_000 {
            let now = start + Duration::from_millis(time);
            if time % event_ms == 0 && events.count < errors {
                events = Arrivals { count: events.count + 1, last: Some(now) };
            }
            if errors < 1000 && pace.must_wait(Counts { errors, ..Counts::default() }, events, now)
            {
                waited += 1;
            } else if errors < 1000 && time % request_ms == 0 {
                errors += 1;
            }
            longest = longest.max(errors - events.count);
        }
        assert_eq!(errors, 1000);
        (longest, waited)
    }

    #[test]
    fn a_slow_sdk_never_has_a_long_queue() {
        for event_ms in [2, 5, 15] {
            assert!(simulate(1, event_ms).0 <= 11, "{event_ms}");
        }
    }

    #[test]
    fn an_event_without_an_error_does_not_stand_in_for_a_later_one() {
        let (mut pace, events) = (Pace::default(), |count| Arrivals { count, last: None });
        assert!(!pace.is_caught_up(0, events(0)));
        assert!(!pace.must_wait(Counts::default(), events(3), Instant::now()));
        let answering = Counts { under_way: 1, ..Counts::default() };
        assert!(!pace.must_wait(answering, events(4), Instant::now()));
        assert!(!pace.is_caught_up(1, events(3)) && pace.is_caught_up(1, events(4)));
    }

    #[test]
    fn a_crowd_of_requests_waits_but_not_for_ever() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let mut waits = |under_way, now| {
            pace.must_wait(Counts { under_way, ..Counts::default() }, Arrivals::default(), now)
        };
        assert!(waits(24, start) && !waits(23, start));
        assert!(waits(24, start + MAX_HOLD) && !waits(24, start + 2 * MAX_HOLD));
    }

    #[test]
    fn a_quick_sdk_costs_nothing_and_a_missing_one_little() {
        assert_eq!(simulate(5, 3).1, 0);
        assert_eq!(simulate(5, u64::MAX).1, 250 + 6 * 20);
    }
}
