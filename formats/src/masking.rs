//! Takes the credentials out of what a service said. Requests are masked as they are made.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::secrets::{mask_code, mask_message};
use crate::{ProcessedRun, Request, Stack, Stacktrace, Traceback};

impl ProcessedRun {
    /// Masks every message and line of code, and each answer that may quote one.
    pub fn mask(&mut self) {
        // Stacks and tracebacks are shared, so each is masked once. The original stacks are held,
        // or their addresses could be used again.
        let mut stacks: HashMap<usize, (Stacktrace, Stacktrace)> = HashMap::default();
        for exception in self.exceptions_mut() {
            exception.value.iter_mut().for_each(mask);
            if let Some(stack) = &mut exception.stacktrace {
                let known = stacks.entry(stack.address());
                let (_original, masked) =
                    known.or_insert_with(|| (stack.clone(), masked_stack(stack)));
                *stack = masked.clone();
            }
        }
        #[expect(clippy::mutable_key_type, reason = "its cached JSON is no part of its hash")]
        let mut tracebacks: HashMap<Traceback, Traceback> = HashMap::default();
        for error in self.log_failures.iter_mut().chain(&mut self.other_errors.logged) {
            mask(&mut error.title);
            let known = tracebacks.entry(error.traceback.clone());
            error.traceback = known.or_insert_with_key(masked_traceback).clone();
        }
        for event in self.events.iter_mut().chain(&mut self.other_errors.events) {
            mask(&mut event.title);
            mask(&mut event.message);
            event.template.iter_mut().for_each(mask);
            event.metadata.value.iter_mut().chain(&mut event.metadata.title).for_each(mask);
        }
        let recorded = self.traffic.iter_mut().flat_map(|traffic| &mut traffic.recorded);
        let answers = recorded.flat_map(|it| &mut it.failures).flat_map(|it| &mut it.response);
        answers.for_each(|answer| mask(&mut answer.body));
    }

    /// Masks the requests too, for a run that another program or an earlier release wrote.
    pub fn mask_requests(&mut self) {
        let of_events = self.events.iter_mut().flat_map(|event| &mut event.request);
        let of_reports = self.reports.iter_mut().flat_map(|report| &mut report.request);
        for request in of_events.chain(of_reports) {
            let headers = request.headers.iter().cloned();
            let masked =
                Request::new(&request.method, &request.target, headers, &request.body_bytes());
            *request = Request { truncated: masked.truncated || request.truncated, ..masked };
        }
    }
}

fn mask<T: AsRef<str> + From<String>>(text: &mut T) {
    if let Cow::Owned(masked) = mask_message(text.as_ref()) {
        *text = masked.into();
    }
}

fn masked_traceback(traceback: &Traceback) -> Traceback {
    match mask_code(traceback) {
        Cow::Owned(masked) => masked.into(),
        Cow::Borrowed(_) => traceback.clone(),
    }
}

fn masked_stack(stack: &Stacktrace) -> Stacktrace {
    let mut masked = None;
    for (at, frame) in stack.frames.iter().enumerate() {
        if let Some(Cow::Owned(source)) = frame.source.as_deref().map(mask_code) {
            masked.get_or_insert_with(|| Stack::clone(stack)).frames[at].source =
                Some(source.into());
        }
    }
    masked.map_or_else(|| stack.clone(), Stacktrace::from)
}
