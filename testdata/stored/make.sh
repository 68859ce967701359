#!/bin/bash
# Writes a new fixture folder: a SQLite data folder, a Postgres dump with its blobs, and the replies that each gave.
# Usage: make.sh EXECUTABLE EMPTY_POSTGRES_URL FOLDER. Never change a folder that a release has.
set -euo pipefail
program=$(realpath "$1") postgres=$2 out=$(realpath -m "$3")
cd "$(dirname "$0")/.."
mkdir "$out"
url=http://127.0.0.1:18080

fill() { # NAME [SERVER FLAGS]
    local name=$1 data token server
    data=$(mktemp -d)
    token=$("$program" token create --name fixture --rights admin --data-dir "$data" "${@:2}")
    "$program" serve --listen "${url#http://}" --data-dir "$data" --log warn "${@:2}" > /dev/null &
    server=$!
    api() { curl -sS --fail-with-body --retry 20 --retry-connrefused --retry-delay 1 -H "Authorization: Bearer $token" "$url$1" "${@:2}"; }
    id() { api "$@" | jq -r .id; }

    api /v1/projects/default/settings -X PUT -d '{"project_roots": ["/home/ci/app"], "gates": {"user_lines": {"floor": 2}}}' > /dev/null
    local module reference job calls comparison first failed
    module=$(id /v1/modules --data-binary @modules/gemm-bmg.zebin.zst)
    reference=$(id /v1/references --data-binary @references/activate-vtune-planted.csv)
    job=$(id '/v1/jobs?wait=100' -d "{\"module\": \"$module\", \"backend\": \"iga\"}")
    calls=$(id /v1/modules --data-binary @modules/gemm-bmg-O0.so)
    local with_calls
    with_calls=$(id '/v1/jobs?wait=100' -d "{\"module\": \"$calls\", \"kernels\": [\"Gemm\"], \"ips\": [0, 8800, 12864, 99999]}")
    api "/v1/modules/$calls" -X DELETE
    comparison=$(id /v1/comparisons -d "{\"job\": \"$job\", \"reference\": \"$reference\"}")
    first=$(id '/v1/projects/default/builds?commit=1&label=flags=-O2' -F module=@modules/gemm-bmg.zebin.zst -F reference=@references/activate-vtune-planted.csv)
    failed=$(id '/v1/projects/default/builds?commit=2&branch=topic' --data-binary @modules/basic-bmg-nodebug.zebin)
    for route in modules "modules/$module" "modules/$module/resolve?kernel=Activate&ip=0x9b0" "references/$reference" jobs \
        "jobs/$job/locations?limit=500&raw=true" "jobs/$job/listing?kernel=Gemm" "jobs/$with_calls/locations" "comparisons/$comparison" \
        "comparisons/$comparison/entries?category=line_mismatch" "builds/$first" "builds/$failed" projects/default/settings \
        projects/default/history "projects/default/history?kernel=Gemm&label=flags=-O2"; do
        api "/v1/$route" | jq -c --arg route "/v1/$route" --arg token "$token" '{$route, $token, reply: .}'
    done | zstd -q -19 -o "$out/$name-replies.jsonl.zst"
    kill "$server"
    wait "$server"
    rm -r "$data"/{tmp,workers}
    tar -C "$data" --owner 0 --group 0 -c . | zstd -q -19 -o "$out/$name-data.tar.zst"
    rm -r "$data"
}

fill sqlite
fill postgres --database-url "$postgres"
pg_dump --no-owner --no-privileges --inserts "$postgres" | grep -v '^\\\(un\)\?restrict' | zstd -q -19 -o "$out/postgres.sql.zst"
