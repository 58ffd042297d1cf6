use wafp_formats::Frame;

use super::{Language, Libraries, Origin};

static LIBRARIES: Libraries = Libraries::new(
    "bandit cowboy db_connection ecto ecto_sql elixir erts jason kernel phoenix plug plug_cowboy \
    postgrex stdlib telemetry thousand_island",
);

pub struct Elixir;

impl Language for Elixir {
    /// Every application names its files from its own root, so only its name tells. An event has
    /// none, but its SDK is told which applications are the service.
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        match &frame.archive {
            Some(application) => LIBRARIES.origin_of(application),
            None if frame.in_app == Some(true) => Origin::Own,
            None => Origin::Library,
        }
    }
}
