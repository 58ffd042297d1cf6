# Starts EvoMaster. Takes `--header NAME VALUE` for each header, and then EvoMaster's own options.
set -eu

quoted() {
    printf "'%s'" "$(printf '%s' "$1" | sed "s/'/''/g")"
}

# Its options take only three headers, but its configuration file takes any number.
if [ "$1" = --header ]; then
    config=$(mktemp -d)/em.yaml
    printf 'auth:\n- name: wafp\n  fixedHeaders:\n' > "$config"
    while [ "$1" = --header ]; do
        printf '  - name: %s\n    value: %s\n' "$(quoted "$2")" "$(quoted "$3")" >> "$config"
        shift 3
    done
    set -- "$@" --configPath "$config"
fi

# It writes its report last. Before that come the search, which takes --maxTime, and the phases
# that minimise and probe security, which take up to a tenth as long each. Starting and writing
# get 30 seconds.
if [ -n "${WAFP_BUDGET_SECONDS:-}" ]; then
    search=$(((WAFP_BUDGET_SECONDS - 30) * 10 / 12))
    set -- "$@" --maxTime "$((search > 1 ? search : 1))s"
fi

# The heap is the one that its own image gives it.
exec java -Xmx4G -jar /evomaster.jar "$@"
