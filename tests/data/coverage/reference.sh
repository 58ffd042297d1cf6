# Runs in a target's image, without wafp: starts the service under the runtime's own tool, sends
# the fuzzer's requests, and prints what the tool says. The image's measured.sh and report.sh know
# the tool.
set -e
sh /app/measured.sh > /dev/null 2>&1 &
WAFP_BASE_URL=http://127.0.0.1:8000 python /data/fuzzers/listed/listed.py "$@"
kill $!
wait $! || true
sh /app/report.sh
