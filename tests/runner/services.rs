//! What an entry for a real service needs, and the quickest of the real services to build.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

#[test]
#[ignore = "needs Docker"]
fn a_dockerfile_and_a_toml_file_give_a_fuzzer_credentials_and_prepared_data() {
    let script = "
schema = json.loads(Path(os.environ['WAFP_SCHEMA']).read_text())
example = schema['paths']['/notes/{id}']['get']['parameters'][0]['example']
print(get('/notes/%d' % example))";
    let desk = Desk::with_tool(script);
    for (target, folder) in [("bare", "file"), ("bare:Command", "command")] {
        desk.run(&format!("tool {target} --catalog mine -o {folder} --no-restart"), 0);
        assert_eq!(desk.read(&format!("{folder}/fuzzer/stdout.txt")), "(200, '\"hello world\"')\n");
    }
    let said = desk.run("target bare:Broken --catalog mine", 2);
    assert!(said.contains("the command for TOKEN") && said.contains("/tmp/absent"), "{said}");
}

/// The status line of the answer, which is empty if there was none.
fn get(port: u16, path: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut answer = String::new();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok();
    stream.read_to_string(&mut answer).ok();
    answer.lines().next().unwrap_or_default().into()
}

#[test]
#[ignore = "needs Docker"]
fn a_target_has_a_route_out_only_if_asked_and_its_ports_work_either_way() {
    let desk = Desk::with_tool("");
    let second_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let compose = format!(
        "networks: {{back: {{}}}}
services:
  web:
    build: {{context: ., args: [WAFP_BASE_IMAGE]}}
    init: true
    restart: always
    networks: [default, back]
    ports: ['${{PORT}}:8000', '{second_port}:8000']"
    );
    desk.write("mine/targets/bare/docker-compose.yml", &compose);
    let keys = "base_url = 'http://localhost:${PORT}/'\nschema = 'openapi.json'\n\
                variants.Open.internet = true";
    desk.write("mine/targets/bare/target.toml", keys);
    for (arguments, is_internal) in [
        ("bare", true),
        ("bare:Open", false),
        ("bare --sentry-dsn http://key@127.0.0.1:1/1", false),
    ] {
        let mut target = desk.start(&format!("target {arguments} --catalog mine"));
        let mut lines = BufReader::new(target.stdout.take().unwrap()).lines();
        lines.next().expect("the line that says it is ready").unwrap();
        let networks = docker(&["network", "ls", "--format={{.Internal}} {{.Labels}}"]);
        let first_answer = get(second_port, "/");
        get(second_port, "/crash");
        if is_internal {
            wait_until(&mut target, || !get(second_port, "/").is_empty());
        }
        let owner = format!(".{}.", target.id());
        interrupt(&target);
        finish(target, 0);

        let ours = networks.lines().filter(|line| line.contains(&owner));
        let ours = Vec::from_iter(ours.map(|line| line.starts_with("true")));
        assert_eq!(ours, [is_internal; 2], "{arguments}");
        assert!(first_answer.contains(" 401 "), "{arguments}: {first_answer}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn the_baseline_finds_the_prepared_data_of_real_services() {
    let desk = Desk::new();
    for (target, path) in [("alertmanager", "/silence/"), ("powerdns", "/example.invalid./export")]
    {
        desk.run(&format!("baseline {target} -o {target} --seed 1 --no-restart"), 0);
        let traffic = desk.read(&format!("{target}/traffic.jsonl"));
        let mut answered = traffic.lines().filter(|line| line.contains("\"status\":200"));
        assert!(answered.any(|line| line.contains(path)), "{target}");
    }
}
