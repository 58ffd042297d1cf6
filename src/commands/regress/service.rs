//! Where `run` and `update` send the cases.

use std::time::Duration;

use anyhow::Context;
use url::Url;
use wafp_formats::Name;
use wafp_regress::{Checked, Defect, Replayer, Suite};
use wafp_runner::{Header, Limits, TargetOptions};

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
        if let Some(url) = &self.url {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            return runtime.block_on(self.check_at(url, true, Vec::new(), defects));
        }
        let catalog = self.catalog.load()?;
        let target = catalog.target(self.target.as_ref().unwrap_or(&suite.target));
        let target = target.context("without --url, a target of the catalog is started")?;
        with_runner(self.docker.settings(), None, async |runner, cancel| {
            let (options, limits) = (TargetOptions::default(), Limits::default());
            let live = runner.start_target(target, &options, limits, None, cancel).await?;
            let endpoint = &live.endpoint;
            let headers = endpoint.headers.iter().map(|it| (it.name(), it.value()));
            let headers = headers.chain(endpoint.host.as_deref().map(|host| ("Host", host)));
            let verify = !endpoint.skip_ssl_verify;
            let check = self.check_at(&endpoint.base_url, verify, headers.collect(), defects);
            let result = cancel.run_until_cancelled(check).await;
            live.stop().await?;
            result.context("interrupted")?
        })
    }

    async fn check_at<'a>(
        &self,
        url: &Url,
        verify_certificate: bool,
        own_headers: Vec<(&str, &str)>,
        defects: &'a [Defect],
    ) -> anyhow::Result<Replayed<'a>> {
        let given = self.headers.iter().map(|it| (it.name(), it.value()));
        let replayer = Replayer::new(
            url.as_str(),
            verify_certificate && !self.insecure,
            own_headers.into_iter().chain(given),
            Duration::from_secs(self.timeout.into()),
        )?;
        let bar = terminal::progress_bar(defects.len(), "defects");
        let checked = replayer.check_all(defects, || bar.inc(1)).await;
        bar.finish_and_clear();
        Ok((url.origin().ascii_serialization(), checked?))
    }
}
