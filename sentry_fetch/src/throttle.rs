//! Holds requests back so that they stay within the user's ceiling and the server's limits.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep_until};

/// How many requests may be under way where the server sets no lower limit.
pub const MAX_CONCURRENCY: usize = 16;
/// Sentry's longest window is a minute, so a longer wait can only come from a wrong clock.
const MAX_WAIT_SECONDS: i64 = 120;
const ONE_DAY: Duration = Duration::from_hours(24);

/// Sentry limits each endpoint apart, so each has its own throttle.
pub struct Throttle {
    ceiling: DefaultDirectRateLimiter,
    /// Only the first in line waits for room, which keeps the order fair.
    line: Mutex<()>,
    changed: Notify,
    state: RefCell<State>,
}

struct State {
    under_way: usize,
    /// `None` until the first answer, which is awaited alone.
    concurrency: Option<usize>,
    window: Option<Window>,
    paused_until: Instant,
}

/// One of the server's fixed windows.
struct Window {
    limit: usize,
    remaining: usize,
    /// The window's end on the server's clock, which also tells windows apart.
    reset: i64,
    /// The same on our clock. Never too early, since `Date` is rounded down.
    ends: Instant,
}

/// Permission to make one request. The request counts as under way until this is dropped.
pub struct Permit<'a>(&'a Throttle);

impl Throttle {
    pub fn new(rate: f64) -> Option<Self> {
        // governor counts in 64 bits of nanoseconds, and panics beyond them.
        let period = Duration::try_from_secs_f64(1.0 / rate).ok().filter(|it| *it <= ONE_DAY)?;
        let period = period.max(Duration::from_micros(1));
        // Timers are too coarse to space fast requests singly, so 20 ms' worth may go at once.
        let burst = NonZeroU32::new((rate / 50.0) as u32).unwrap_or(NonZeroU32::MIN);
        let state =
            State { under_way: 0, concurrency: None, window: None, paused_until: Instant::now() };
        Some(Self {
            ceiling: RateLimiter::direct(Quota::with_period(period)?.allow_burst(burst)),
            line: Mutex::new(()),
            changed: Notify::new(),
            state: state.into(),
        })
    }

    pub fn concurrency(&self) -> usize {
        self.state.borrow().concurrency.unwrap_or(1)
    }

    pub async fn enter(&self) -> Permit<'_> {
        let _first = self.line.lock().await;
        loop {
            while self.state.borrow().under_way >= self.concurrency() {
                self.changed.notified().await;
            }
            self.ceiling.until_ready().await;
            let admission = self.state.borrow_mut().admit(Instant::now());
            match admission {
                Ok(()) => return Permit(self),
                Err(later) => sleep_until(later).await,
            }
        }
    }
}

impl Permit<'_> {
    pub fn learn(&self, status: StatusCode, headers: &HeaderMap) {
        self.0.state.borrow_mut().learn(status, headers, Instant::now());
        self.0.changed.notify_one();
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.borrow_mut().under_way -= 1;
        self.0.changed.notify_one();
    }
}

impl State {
    /// Counts a request, or says when to ask again.
    fn admit(&mut self, now: Instant) -> Result<(), Instant> {
        if now < self.paused_until {
            return Err(self.paused_until);
        }
        if let Some(window) = &mut self.window {
            if now >= window.ends {
                // A guess, which the next answer corrects.
                window.remaining = window.limit.saturating_sub(self.under_way).max(1);
                window.ends = now + Duration::from_secs(1);
            }
            window.remaining = window.remaining.checked_sub(1).ok_or(window.ends)?;
        }
        self.under_way += 1;
        Ok(())
    }

    fn learn(&mut self, status: StatusCode, headers: &HeaderMap, now: Instant) {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let limit = |name| text(&format!("x-sentry-rate-limit-{name}"))?.parse::<usize>().ok();
        let date = |name| DateTimeParser::new().parse_timestamp(text(name)?).ok();
        let server_now = date("date").unwrap_or_else(Timestamp::now).as_second();
        let after = |wait: i64| now + Duration::from_secs(wait.clamp(0, MAX_WAIT_SECONDS) as u64);

        if let (Some(size), Some(remaining), Some(reset)) =
            (limit("limit"), limit("remaining"), limit("reset"))
        {
            let reset = reset as i64;
            let ends = after(reset.saturating_sub(server_now));
            match &mut self.window {
                Some(window) if window.reset > reset => {}
                Some(window) if window.reset == reset => {
                    window.remaining = window.remaining.min(remaining);
                    window.ends = window.ends.min(ends);
                }
                window => {
                    let remaining = remaining.saturating_sub(self.under_way - 1);
                    *window = Some(Window { limit: size, remaining, reset, ends });
                }
            }
        }

        if let Some(concurrency) = limit("concurrentlimit") {
            self.concurrency = Some(concurrency.clamp(1, MAX_CONCURRENCY));
        } else if status.is_success() {
            // An error may come from a proxy, which says nothing of the server's limits.
            self.concurrency.get_or_insert(MAX_CONCURRENCY);
        } else if status == StatusCode::TOO_MANY_REQUESTS {
            self.concurrency = self.concurrency.map(|concurrency| concurrency.div_ceil(2));
        }

        let seconds = text("retry-after").and_then(|seconds| seconds.parse().ok());
        if let Some(wait) = seconds.or_else(|| Some(date("retry-after")?.as_second() - server_now))
        {
            self.paused_until = self.paused_until.max(after(wait));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_answer(status: u16, headers: &[(&'static str, &str)], now: Instant) -> State {
        let mut state = State { under_way: 1, concurrency: None, window: None, paused_until: now };
        let headers = headers.iter().map(|(n, v)| (n.parse().unwrap(), v.parse().unwrap()));
        state.learn(StatusCode::from_u16(status).unwrap(), &headers.collect(), now);
        state
    }

    #[test]
    fn a_spent_window_is_waited_out_on_the_servers_clock() {
        let now = Instant::now();
        let headers = [
            ("date", "Sun, 09 Sep 2001 01:46:40 GMT"),
            ("x-sentry-rate-limit-limit", "60"),
            ("x-sentry-rate-limit-remaining", "1"),
            ("x-sentry-rate-limit-reset", "1000000020"),
            ("x-sentry-rate-limit-concurrentlimit", "1"),
            ("x-sentry-rate-limit-concurrentremaining", "None"),
        ];
        let mut state = after_answer(200, &headers, now);
        let end = now + Duration::from_secs(20);
        assert_eq!([state.admit(now), state.admit(now)], [Ok(()), Err(end)]);
        assert_eq!((state.admit(end), state.concurrency), (Ok(()), Some(1)));
    }

    #[test]
    fn retry_after_is_obeyed_within_reason() {
        let now = Instant::now();
        for (value, seconds) in [("3", 3), ("86400", 120), ("Sun, 09 Sep 2001 01:46:45 GMT", 5)] {
            let headers = [("date", "Sun, 09 Sep 2001 01:46:40 GMT"), ("retry-after", value)];
            let admission = after_answer(429, &headers, now).admit(now);
            assert_eq!(admission, Err(now + Duration::from_secs(seconds)));
        }
    }
}
