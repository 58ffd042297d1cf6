use anyhow::{Context, ensure};
use url::{Position, Url};
use wafp_formats::Name;
use wafp_runner::{Endpoint, Subject};

use super::run::FuzzerArgs;
use crate::Outcome;

/// Runs a fuzzer against a service that is already running
///
/// A fuzzer creates, changes and deletes whatever the API lets it. Use this only on a service of
/// your own whose data you can afford to lose.
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    fuzzer: FuzzerArgs,
    /// The service's schema, in Swagger 2 or OpenAPI 3 and as JSON or YAML
    #[arg(long, value_name = "URL|FILE")]
    schema: String,
    /// The URL to which the schema's paths are appended. The fuzzer can reach no other server
    #[arg(long, value_name = "URL")]
    base_url: String,
    /// The service's name in reports [default: its host]
    #[arg(long)]
    name: Option<Name>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let base_url =
        Url::parse(&args.base_url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let base_url = base_url.context("--base-url must begin with http:// or https://")?;
    ensure!(
        base_url.username().is_empty()
            && base_url.password().is_none()
            && base_url.query().is_none(),
        "--base-url can hold no login and no query; give credentials with -H"
    );
    // A colon would start a variant's name.
    let host = base_url.host_str().unwrap_or_default().replace(':', "_");
    let endpoint = Endpoint {
        host: Some(base_url[Position::BeforeHost..Position::AfterPort].into()),
        base_url,
        schema: args.schema,
        headers: Vec::new(),
        skip_ssl_verify: args.fuzzer.fuzzer_skip_ssl_verify,
    };
    let subject = Subject::Service(args.name.unwrap_or(host[..].into()), endpoint.into());
    let failed = args.fuzzer.run(&args.fuzzer.catalog.load()?, subject)?;
    Ok(Outcome::with_failures(failed.into()))
}
