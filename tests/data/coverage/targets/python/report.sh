coverage json --quiet --data-file=/tmp/data -o /tmp/report.json
python - <<'END'
import json
files = json.load(open("/tmp/report.json"))["files"]
print(json.dumps({
    "/app/" + path: {
        "ran": file["executed_lines"],
        "lines": file["summary"]["num_statements"],
        "taken": sorted(line for line, _ in file["executed_branches"]),
        "branches": file["summary"]["num_branches"],
    }
    for path, file in files.items()
}))
END
