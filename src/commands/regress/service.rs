//! Where `run` and `update` send the cases.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use indicatif::ProgressBar;
use url::Url;
use wafp_confirm::{Lab, Settings};
use wafp_formats::{EXAMPLE_URL, Name};
use wafp_regress::{Checked, Defect, Headers, Replayer, Suite, Values};
use wafp_runner::Header;

use crate::running::{CatalogArgs, DockerArgs, with_runner};
use crate::terminal;

#[derive(clap::Args)]
pub struct ServiceArgs {
    /// Where the service runs. Only the scheme, host and port count
    #[arg(long, conflicts_with = "target")]
    url: Option<Url>,
    /// Start this target of the catalog instead [default: the suite's]
    #[arg(short, long, value_name = "NAME")]
    target: Option<Name>,
    /// A header for every request, such as the credentials that the suite leaves out; repeatable
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<Header>,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Accept any TLS certificate
    #[arg(long)]
    insecure: bool,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    docker: DockerArgs,
}

/// The service's address, and the checks of each defect.
type Replayed<'a> = (String, Vec<Vec<Checked<'a>>>);

impl ServiceArgs {
    pub fn check<'a>(&self, suite: &Suite, defects: &'a [Defect]) -> anyhow::Result<Replayed<'a>> {
        let bar = terminal::progress_bar(defects.len(), "defects");
        let replayed = match &self.url {
            Some(url) => self.check_at(url, defects, &bar),
            None => self.check_on_targets(suite, defects, &bar),
        };
        bar.finish_and_clear();
        replayed
    }

    fn settings(&self) -> Settings {
        Settings {
            headers: self.headers.iter().map(|it| (it.name().into(), it.value().into())).collect(),
            timeout: Duration::from_secs(self.timeout.into()),
            skip_ssl_verify: self.insecure,
            ..Settings::default()
        }
    }

    fn check_at<'a>(
        &self,
        url: &Url,
        defects: &'a [Defect],
        bar: &ProgressBar,
    ) -> anyhow::Result<Replayed<'a>> {
        let Settings { headers: given, timeout, .. } = self.settings();
        let headers = Headers { given, ..Headers::default() };
        let replayer =
            Replayer::new(url.as_str(), !self.insecure, headers, Values::new(), timeout)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let checked = runtime.block_on(replayer.check_all(defects, || bar.inc(1)))?;
        Ok((url.origin().ascii_serialization(), checked))
    }

    fn check_on_targets<'a>(
        &self,
        suite: &Suite,
        defects: &'a [Defect],
        bar: &ProgressBar,
    ) -> anyhow::Result<Replayed<'a>> {
        let catalog = self.catalog.load()?;
        let mut by_target = BTreeMap::<&Name, Vec<usize>>::new();
        for (place, defect) in defects.iter().enumerate() {
            let name = self.target.as_ref().or(defect.target.as_ref()).unwrap_or(&suite.target);
            catalog.target(name).context("without --url, a target of the catalog is started")?;
            by_target.entry(name).or_default().push(place);
        }
        let mut checked = Vec::from_iter(defects.iter().map(|_| Vec::new()));
        with_runner(self.docker.settings(), None, async |runner, cancel| {
            for (name, mut places) in by_target {
                // Those without a setup leave the target fresh for the next.
                places
                    .sort_by_key(|it| defects[*it].cases.iter().any(|case| !case.setup.is_empty()));
                let mut lab = Lab::new(runner, catalog.target(name)?, self.settings(), cancel);
                let check_all = async {
                    for place in places {
                        checked[place] = lab.check(&defects[place]).await?;
                        bar.inc(1);
                    }
                    Ok(())
                };
                let result = check_all.await;
                lab.close().await.and(result)?;
            }
            Ok(())
        })?;
        // The target's own address is gone by now.
        Ok((EXAMPLE_URL.into(), checked))
    }
}
