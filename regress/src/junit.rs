//! Results in the XML that CI servers read.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{Checked, Outcome};

pub fn junit(name: &str, checked: &[Checked]) -> String {
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(checked.iter().map(|it| test_case(name, it)));
    let mut report = Report::new(name);
    report.add_test_suite(suite);
    report.to_string().expect("written to memory")
}

fn test_case(suite: &str, checked: &Checked) -> TestCase {
    let Checked { defect, case, outcome } = checked;
    let difference = checked.difference();
    let mut status = match outcome {
        Outcome::Skipped => TestCaseStatus::skipped(),
        Outcome::NotSent(_) => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if difference.is_some() => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::success(),
    };
    if let Some(message) = difference.as_ref().or(case.skip.as_ref()) {
        status
            .set_message(message)
            .set_description(format!("{} {}", defect.title, defect.location));
    }
    let mut test = TestCase::new(format!("{} {}", case.id, case.request), status);
    test.set_classname(format!("{suite}.{}", defect.id));
    test.set_time(checked.replay().map(|replay| replay.duration).unwrap_or_default());
    test
}
