//! Whether an error counts if no traffic was recorded. Access lines, and the error's own level and
//! words, then stand in for its request's answer.

use wafp_formats::{Escape, Level, LoggedError};

use super::Ruling;
use super::incident::Incident;
use crate::Reason;
use crate::fault::Strength;
use crate::languages::{self, RefusalOdds};

/// Whether the error has a trace which the log itself does not show to be harmless.
pub fn log_shows_failure(error: &LoggedError) -> bool {
    let Some(raised) = error.exceptions.last() else { return false };
    // Format 1 kept only such traces, and not the facts that showed it.
    if error.line.is_none() {
        return true;
    }
    let language = languages::of(raised);
    let refusal = language.refusal(raised);
    if error.escape == Some(Escape::Crash) {
        return true;
    }
    if refusal == RefusalOdds::Certain {
        return false;
    }
    if let Some(status) = error.status {
        return status >= 500;
    }
    if error.status_nearby >= Some(500) || error.escape.is_some() {
        return true;
    }
    if error.level.is_some_and(|level| level < Level::Error) || is_shutdown(error) {
        return false;
    }
    // The access line may be another request's.
    match refusal {
        RefusalOdds::Never => true,
        RefusalOdds::Possible => error.status_nearby.is_none(),
        RefusalOdds::Likely | RefusalOdds::Certain => false,
    }
}

fn is_shutdown(error: &LoggedError) -> bool {
    let is_interrupt = error.exceptions.last().is_some_and(|it| languages::of(it).is_interrupt(it));
    is_interrupt && (error.path.is_none() || error.request_is_guessed)
}

/// `span` is when the fuzzer started and ended, if its start is known exactly.
pub fn judge(incident: &Incident, span: Option<(f64, f64)>) -> Ruling {
    let status = incident.logged.and_then(|error| error.status.or(error.status_nearby));
    let is_outside = span.zip(incident.time()).is_some_and(|((start, end), time)| {
        time + f64::from(u8::from(incident.has_cut_time())) < start || time > end
    });
    let reason = if is_outside {
        Reason::Outside
    } else if counts(incident, status) {
        return Ruling::Defect { request: None };
    } else if incident.logged.is_some_and(is_shutdown) {
        Reason::Outside
    } else if status.is_some() || incident.endpoint().1.is_some() {
        Reason::Handled
    } else {
        Reason::Background
    };
    Ruling::Other { reason, request: None }
}

fn counts(incident: &Incident, status: Option<u16>) -> bool {
    let is_sent_error = incident.event.is_some_and(|event| {
        event.level.is_none_or(|level| level >= Level::Error) && !incident.is_left_out_by_wafp
    });
    let is_unhandled = incident.event.is_some_and(|event| event.handled == Some(false));
    match incident.logged {
        _ if incident.fault.strength() == Strength::None => false,
        _ if is_unhandled => true,
        Some(error) if !error.exceptions.is_empty() => log_shows_failure(error),
        _ => status.map_or(is_sent_error, |status| status >= 500),
    }
}
