//! Compose files and Docker settings as people have them.

use super::*;

#[test]
#[ignore = "needs Docker"]
fn the_runs_limits_outrank_those_under_deploy_and_events_pass_by_a_proxy() {
    let desk = Desk::with_tool("print(*get('/limits'), get('/fail')[0], os.environ['http_proxy'])");
    fs::create_dir(desk.0.path().join("docker")).unwrap();
    // Inside a container nothing listens there.
    desk.write(
        "docker/config.json",
        r#"{"proxies": {"default": {"httpProxy": "http://127.0.0.1:9"}}}"#,
    );
    let mut command = desk.command("tool vault --catalog mine -o run --cpus 0.5 --memory 256m");
    finish(command.env("DOCKER_CONFIG", desk.0.path().join("docker")).spawn().unwrap(), 0);
    assert_eq!(desk.read("run/fuzzer/stdout.txt"), "200 268435456 50000 500 http://127.0.0.1:9\n");
    assert_eq!(desk.metadata("run")["events"]["stored"], 1);
}

#[test]
#[ignore = "needs Docker"]
fn two_services_with_one_build_share_one_image() {
    let desk = Desk::with_tool("get('/share')");
    desk.run("new target twins --catalog mine", 0);
    let build = r#"build: {context: ., args: {BASE_IMAGE: "${WAFP_BASE_IMAGE:-}"}}, init: true"#;
    let web = format!("{{{build}, ports: ['${{PORT}}:8000']}}");
    let services = format!("services: {{web: {web}, worker: {{{build}, command: sleep 600}}}}");
    desk.write("mine/targets/twins/docker-compose.yml", &services);
    desk.run("tool twins --catalog mine -o run --build", 0);
    let images = &desk.metadata("run")["images"]["target"];
    assert!(images["web"].is_string() && images["web"] == images["worker"], "{images}");
}
