use std::borrow::Cow;

use wafp_formats::{Exception, Frame};

use super::{Language, Libraries, Origin, RefusalOdds};
use crate::call::Call;
use crate::names::{function, short_kind};

static LIBRARIES: Libraries = Libraries::new(
    "actionpack actionview activejob activemodel activerecord activesupport bundler \
    devise grape graphql json mysql2 pg puma rack rails railties redis sentry-rails sentry-raven \
    sentry-ruby sinatra sqlite3 unicorn warden",
);

pub struct Ruby;

impl Language for Ruby {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let file = frame.file();
        match gem_and_file(file) {
            Some((gem, _)) if gem.starts_with("rack-") => Origin::Library,
            Some((gem, _)) => LIBRARIES.origin_of(gem),
            None if file.contains("/lib/ruby/") || file.contains("/bin/") => Origin::Library,
            None if file.is_empty() || file.starts_with(['<', '(']) => Origin::Library,
            None => Origin::Own,
        }
    }

    /// Rails logs a file relative to the application's root, which an event does not name.
    fn file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        let file = frame.file();
        let top = ["/app/", "/lib/", "/config/"].iter().filter_map(|top| file.rfind(top)).max();
        top.filter(|_| gem_and_file(file).is_none()).map_or(file, |at| &file[at + 1..]).into()
    }

    fn whole_file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        let in_gem = gem_and_file(frame.file()).map(|(gem, file)| format!("{gem}/{file}"));
        in_gem.map_or(frame.file().into(), Cow::from)
    }

    fn is_overflow(&self, exception: &Exception) -> bool {
        short_kind(exception) == "SystemStackError"
    }

    fn is_accident(&self, exception: &Exception) -> bool {
        matches!(short_kind(exception), "NoMethodError" | "ZeroDivisionError")
    }

    /// A request that Rails refuses before it reaches a controller has no `Completed` line.
    fn refusal(&self, exception: &Exception) -> RefusalOdds {
        match short_kind(exception).split_once("::") {
            Some(("ActionController" | "ActionDispatch", _)) => RefusalOdds::Likely,
            _ if self.is_accident(exception) => RefusalOdds::Never,
            _ => RefusalOdds::Possible,
        }
    }

    fn dispatches(&self, call: &Call) -> bool {
        match function(&call.frame) {
            "dispatch!" => call.frame.file().contains("sinatra/"),
            "call" => call.frame.file().contains("action_dispatch/"),
            _ => false,
        }
    }

    /// A built-in such as `fetch` has a frame of its own, with the line of its caller.
    fn is_built_in(&self, calls: &[Call], at: usize) -> bool {
        let [.., caller, call] = &calls[..=at] else { return false };
        (&caller.file, caller.frame.line_no) == (&call.file, call.frame.line_no)
    }
}

/// Rails shortens `…/gems/rack-2.2.3/lib/rack.rb` to `rack (2.2.3) lib/rack.rb`.
fn gem_and_file(file: &str) -> Option<(&str, &str)> {
    if let Some((_, inside)) = file.rsplit_once("/gems/") {
        let (folder, file) = inside.split_once('/')?;
        return Some((folder.rsplit_once('-')?.0, file));
    }
    let (gem, rest) = file.split_once(" (")?;
    Some((gem, rest.split_once(") ")?.1))
}
