//! Lists and fetches in turn until a project has nothing more to give.

use std::cell::RefCell;

use crate::api::Api;
use crate::fetch::Fetch;
use crate::ledger::Ledger;
use crate::listing::Listing;
use crate::{Error, Failure, Problem};

const MAX_ROUNDS: usize = 10;
/// Other runs may keep sending events, so that rows never stand still. After this many rounds that
/// find nothing new, the download ends all the same.
const FRUITLESS_ROUNDS_WHILE_SHIFTING: usize = 2;

pub async fn download<'a>(api: &Api<'_>, ledger: Ledger<'a>) -> Result<Ledger<'a>, Error> {
    let ledger = RefCell::new(ledger);
    let problem = rounds(api, &ledger).await?;
    let mut ledger = ledger.into_inner();
    ledger.problems.extend(problem);
    Ok(ledger)
}

async fn rounds(api: &Api<'_>, ledger: &RefCell<Ledger<'_>>) -> Result<Option<Problem>, Error> {
    let mut project = ledger.borrow().project.clone();
    let (mut expected_pages, mut fruitless) = (0, 0);
    for round in 0..MAX_ROUNDS {
        let discoveries = ledger.borrow().discoveries();
        let mut listing = Listing::default();
        let failure = match listing.walk(api, &project, ledger, expected_pages).await {
            Ok(()) => None,
            Err(failure) => Some(failure.unless_fatal()?),
        };
        if let (0, Some(Failure::Redirect(location))) = (round, &failure)
            && let Some(renamed) = project_in(location).filter(|renamed| *renamed != project)
        {
            project = renamed.to_owned();
            continue;
        }
        ledger.borrow_mut().listed = failure.is_none();
        expected_pages = listing.pages;

        let fetch = Fetch::new(api, &project, ledger, &listing);
        fetch.run().await?;
        match failure {
            Some(Failure::NotFound) if listing.pages == 0 => {
                let organization = api.settings.organization.clone();
                return Ok(Some(Problem::NoProject { organization, project }));
            }
            Some(cause) => return Ok(Some(Problem::Listing { project, cause })),
            None if fetch.server_is_down() => return Ok(Some(Problem::GaveUp { project })),
            None => {}
        }

        fruitless = if ledger.borrow().discoveries() > discoveries { 0 } else { fruitless + 1 };
        if fruitless >= if listing.shifted { FRUITLESS_ROUNDS_WHILE_SHIFTING } else { 1 } {
            if listing.repeats_itself {
                ledger.borrow_mut().listed = false;
                let cause =
                    Failure::Unexpected("the server repeats a page under new cursors".into());
                return Ok(Some(Problem::Listing { project, cause }));
            }
            let count = listing.holes;
            return Ok((count > 0).then_some(Problem::HiddenEvents { project, count }));
        }
    }
    Ok(Some(Problem::StillArriving { project }))
}

/// A renamed project redirects to its new name. Only that name is taken, never the host.
fn project_in(location: &str) -> Option<&str> {
    let (_host, path) = location.split_once("/api/0/projects/")?;
    let (_organization, path) = path.split_once('/')?;
    let (project, _query) = path.split_once("/events/")?;
    Some(project)
}
