//! Fetching the events that a listing showed to be missing, by page or one by one.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::api::{Api, MAX_PAGE_ROWS};
use crate::ledger::Ledger;
use crate::listing::Listing;
use crate::page::cursor_at;
use crate::throttle::MAX_CONCURRENCY;
use crate::{Error, Failure};

/// How many single events cost as much as a page: hosted Sentry allows five times as many.
const PAGE_COST: usize = 5;
/// After this many requests in a row have used up their retries, the server is taken to be down.
const MAX_FAILURES: usize = 2 * MAX_CONCURRENCY;

pub struct Fetch<'a, 'l> {
    api: &'a Api<'a>,
    project: &'a str,
    ledger: &'a RefCell<Ledger<'l>>,
    listing: &'a Listing,
    /// How far rows have moved since the listing.
    drift: Cell<isize>,
    failures_in_a_row: Cell<usize>,
    /// Pages only save requests, so after one has failed the remaining events are fetched singly.
    pages_fail: Cell<bool>,
}

impl<'a, 'l> Fetch<'a, 'l> {
    pub fn new(
        api: &'a Api<'a>,
        project: &'a str,
        ledger: &'a RefCell<Ledger<'l>>,
        listing: &'a Listing,
    ) -> Self {
        let (drift, failures_in_a_row, pages_fail) = Default::default();
        Self { api, project, ledger, listing, drift, failures_in_a_row, pages_fail }
    }

    pub fn server_is_down(&self) -> bool {
        self.failures_in_a_row.get() >= MAX_FAILURES
    }

    /// Stores or gives up every pending event, unless the server is down.
    pub async fn run(&self) -> Result<(), Error> {
        if self.listing.addressable {
            let page_rows = self.find_page_size().await?;
            let (pages, singles) = plan(&self.pending_rows(), page_rows);
            let pages = stream::iter(pages)
                .map(|rows| self.page(rows))
                .buffer_unordered(MAX_CONCURRENCY)
                .try_collect::<Vec<_>>();
            // The two endpoints have separate budgets.
            try_join(pages, self.one_by_one(singles)).await?;
        }
        // Fetch singly what the pages lacked: rows that had moved, and rows that the server could
        // not show.
        let rest = self.ledger.borrow().pending().cloned().collect();
        self.one_by_one(rest).await
    }

    /// Servers give 10 or 100 whole events a page and do not say which, so one is tried.
    async fn find_page_size(&self) -> Result<usize, Error> {
        let (pages, _) = plan(&self.pending_rows(), MAX_PAGE_ROWS);
        let Some(longest) = pages.into_iter().max_by_key(Range::len) else { return Ok(1) };
        Ok(self.page(longest).await?.max(1))
    }

    fn pending_rows(&self) -> Vec<(usize, String)> {
        let ledger = self.ledger.borrow();
        let placed = |id: &String| Some((*self.listing.positions.get(id)?, id.clone()));
        let mut rows: Vec<_> = ledger.pending().filter_map(placed).collect();
        rows.sort_unstable();
        rows
    }

    /// Gives the number of rows that came.
    async fn page(&self, rows: Range<usize>) -> Result<usize, Error> {
        if self.pages_fail.get() {
            return Ok(0);
        }
        let start = rows.start.saturating_add_signed(self.drift.get());
        let page = match self.api.events(self.project, &cursor_at(start), rows.len()).await {
            Ok(page) => page,
            Err(failure) => {
                self.pages_fail.set(true);
                return failure.unless_fatal().map(|_| 0);
            }
        };
        for (row, position) in page.rows.iter().zip(start..) {
            let Some(row) = row else { continue };
            if let Some(&listed_at) = self.listing.positions.get(&row.id) {
                self.drift.set(position as isize - listed_at as isize);
            }
            self.ledger.borrow_mut().see(row);
        }
        Ok(page.rows.len())
    }

    async fn one_by_one(&self, ids: Vec<String>) -> Result<(), Error> {
        let requests = stream::iter(&ids).map(|id| self.single(id));
        requests.buffer_unordered(MAX_CONCURRENCY).try_collect().await
    }

    async fn single(&self, id: &str) -> Result<(), Error> {
        if self.server_is_down() || !self.ledger.borrow().is_pending(id) {
            return Ok(());
        }
        match self.api.event(self.project, id).await {
            Ok(json) => {
                if !self.server_is_down() {
                    self.failures_in_a_row.set(0);
                }
                self.ledger.borrow_mut().store(id, json.get());
            }
            Err(failure) => {
                if matches!(failure, Failure::Exhausted(_)) {
                    self.failures_in_a_row.update(|count| count + 1);
                }
                self.ledger.borrow_mut().give_up(id, failure.unless_fatal()?);
            }
        }
        Ok(())
    }
}

/// Splits wanted rows, in order of position, into pages that are worth their cost and the rest.
fn plan(mut wanted: &[(usize, String)], page_rows: usize) -> (Vec<Range<usize>>, Vec<String>) {
    let (mut pages, mut singles) = (Vec::new(), Vec::new());
    while let [(start, id), rest @ ..] = wanted {
        let on_page = wanted.partition_point(|(position, _)| *position < start + page_rows);
        if on_page >= PAGE_COST {
            pages.push(*start..wanted[on_page - 1].0 + 1);
            wanted = &wanted[on_page..];
        } else {
            singles.push(id.clone());
            wanted = rest;
        }
    }
    (pages, singles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_rows_go_by_page_and_scattered_ones_singly() {
        let positions = [3].into_iter().chain(20..36).chain([50, 52, 70]);
        let wanted: Vec<_> = positions.map(|position| (position, position.to_string())).collect();
        let (pages, singles) = plan(&wanted, 10);
        assert_eq!(pages, [20..30, 30..36]);
        assert_eq!(singles, ["3", "50", "52", "70"]);
    }
}
