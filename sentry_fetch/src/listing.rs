//! One walk through a project's events.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, stream};

use crate::Failure;
use crate::api::Api;
use crate::ledger::Ledger;
use crate::page::{Page, cursor_at};

/// New events push rows that were already read onto later pages, but not this many pages.
const MAX_STALE_PAGES: usize = 50;

#[derive(Default)]
pub struct Listing {
    /// The row at which each event was last seen.
    pub positions: HashMap<String, usize>,
    /// Whether cursors are row offsets.
    pub addressable: bool,
    /// Whether rows moved meanwhile, so that some may have been missed.
    pub shifted: bool,
    /// Whether more rows came twice than new events can explain. If so, the server left out other
    /// rows.
    pub repeats_itself: bool,
    /// Rows that the server could not show.
    pub holes: usize,
    pub pages: usize,
    rows: usize,
    repeated_rows: usize,
    stale_pages: usize,
}

impl Listing {
    /// Shows every row to the ledger. `expected_pages` can be asked for at once without waste.
    /// After a failure, `self` holds what came before.
    pub async fn walk(
        &mut self,
        api: &Api<'_>,
        project: &str,
        ledger: &RefCell<Ledger<'_>>,
        expected_pages: usize,
    ) -> Result<(), Failure> {
        let first = api.list(project, None).await?;
        let stride = first.next_offset;
        self.addressable = stride.is_some();
        let top: HashSet<_> = first.rows.iter().flatten().map(|row| row.id.clone()).collect();
        let mut next = self.add(first, ledger)?;
        while let Some(cursor) = next.take() {
            let mut cursors = vec![cursor];
            let concurrency = api.listing.concurrency();
            if let Some(stride) = stride.filter(|_| concurrency > 1) {
                // No server tells how many pages there are. Reading ahead by half of those read so
                // far wastes at most a third of the requests.
                let ahead = match expected_pages.checked_sub(self.pages) {
                    Some(known @ 1..) => known,
                    _ => self.pages.div_ceil(2).min(concurrency),
                };
                cursors.extend((1..ahead).map(|page| cursor_at((self.pages + page) * stride)));
            }
            let mut pages = stream::iter(&cursors)
                .map(|cursor| api.list(project, Some(cursor)))
                .buffered(concurrency);
            while let Some(page) = pages.next().await {
                next = self.add(page?, ledger)?;
                if next.is_none() {
                    break;
                }
            }
        }
        if self.pages > 1 {
            // New events come first, and cursors that are not offsets give no other sign of them.
            let (top_now, mut arrivals) = (api.list(project, None).await?, 0);
            for row in top_now.rows.iter().flatten() {
                arrivals += usize::from(!top.contains(&row.id));
                self.shifted |= !self.positions.contains_key(&row.id);
                ledger.borrow_mut().see(row);
            }
            // Each new event makes one row come twice. If they fill the page, their number is
            // unknown. A few late ones may be sorted in further down, but not half a page of them.
            let unexplained = self.repeated_rows.saturating_sub(arrivals);
            self.repeats_itself = arrivals < top.len() && 2 * unexplained >= top.len();
        }
        Ok(())
    }

    /// Gives the next page's cursor.
    fn add(&mut self, page: Page, ledger: &RefCell<Ledger>) -> Result<Option<String>, Failure> {
        let (mut ledger, known) = (ledger.borrow_mut(), self.positions.len());
        for (row, position) in page.rows.iter().zip(self.rows..) {
            if let Some(row) = row {
                let is_repeat = self.positions.insert(row.id.clone(), position).is_some();
                self.repeated_rows += usize::from(is_repeat);
                self.shifted |= is_repeat;
                ledger.see(row);
            }
        }
        ledger.total.advance(|progress| progress.listed += page.rows.len() as u64);
        self.holes += page.holes();
        self.pages += 1;
        self.rows += page.rows.len();
        self.stale_pages = if self.positions.len() > known { 0 } else { self.stale_pages + 1 };
        if self.stale_pages > MAX_STALE_PAGES {
            return Err(Failure::Unexpected("its pages go round in a circle".into()));
        }
        Ok(page.next)
    }
}
