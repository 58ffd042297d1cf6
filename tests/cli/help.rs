//! Snapshots of `--help`, and a check that it explains every argument.

use std::process::Command;

use clap::CommandFactory;

/// Every command below `command`, and that one itself, each with the words that call it.
fn all_commands(command: &clap::Command, words: &[String]) -> Vec<(Vec<String>, clap::Command)> {
    let mut all = vec![(words.to_vec(), command.clone())];
    for below in command.get_subcommands() {
        all.extend(all_commands(below, &[words, &[below.get_name().into()]].concat()));
    }
    all
}

#[test]
fn the_help_of_each_command() {
    for (words, _) in all_commands(&wafp::commands::Command::command(), &[]) {
        // Help shows the values of environment variables, and is wrapped to `COLUMNS`.
        let mut wafp = Command::new(env!("CARGO_BIN_EXE_wafp"));
        let output = wafp.args(&words).arg("--help").env_clear().output().unwrap();
        assert!(output.status.success());
        let name = [&["wafp".to_owned()], &words[..]].concat().join("-");
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, String::from_utf8(output.stdout).unwrap());
        });
    }
}

#[test]
fn every_argument_is_explained() {
    for (words, command) in all_commands(&wafp::commands::Command::command(), &[]) {
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{words:?}: {}", argument.get_id());
        }
    }
}
