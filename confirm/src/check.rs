//! Replays the cases of a suite on a target that is started for them.

use wafp_regress::{Case, Checked, Defect, Outcome};

use crate::lab::Wanted;
use crate::trial::LONG_PATIENCE;
use crate::{Error, Lab};

impl Lab<'_> {
    /// Replays each of the defect's cases. Cases share a start of the target, but what one has left
    /// behind never decides another: a case that does not reproduce gets a fresh target.
    pub async fn check<'d>(&mut self, defect: &'d Defect) -> Result<Vec<Checked<'d>>, Error> {
        let mut all = Vec::new();
        for case in &defect.cases {
            let was_changed = self.is_changed();
            let mut checked = self.check_case(defect, case).await?;
            let is_settled = checked.reproduces() && checked.difference().is_none();
            if was_changed && !is_settled && case.skip.is_none() {
                self.close().await?;
                checked = self.check_case(defect, case).await?;
            }
            all.push(checked);
        }
        Ok(all)
    }

    async fn check_case<'d>(
        &mut self,
        defect: &'d Defect,
        case: &'d Case,
    ) -> Result<Checked<'d>, Error> {
        if case.skip.is_some() {
            return Ok(Checked { defect, case, outcome: Outcome::Skipped });
        }
        let outcome = match self.on_target(|replayer| replayer.replay(case)).await? {
            Ok(mut replay) => {
                let wanted = Wanted::OfSuite(defect);
                replay.evidence =
                    self.evidence(case, &replay.request, &wanted, LONG_PATIENCE).await?;
                for sent in replay.setup.iter().chain([&replay.request]) {
                    self.note(sent).await?;
                }
                Outcome::Replayed(replay)
            }
            Err(unreachable) => {
                self.close().await?;
                Outcome::NotSent(unreachable)
            }
        };
        Ok(Checked { defect, case, outcome })
    }
}
