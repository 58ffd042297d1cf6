use std::process::Command;

#[test]
#[cfg(unix)]
fn bash_completes_a_command_and_its_options() {
    let script = r#"eval "$("$0" completions bash)"
        complete_last() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _wafp wafp "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        complete_last wafp sui; complete_last wafp suite --sha"#;
    let output = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_wafp")]).output();
    assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), "suite\n--shard\n");
}
