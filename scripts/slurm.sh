#!/usr/bin/env bash
# slurm.sh OUT [QUERY...]: an array job compiles and emulates the shards on CPU nodes, another executes them on GPU
# nodes, and a last job merges and reports. OUT, NVCONFORM and NVCONFORM_HOME must be visible from every node.
set -euo pipefail
out=$(realpath -m "${1:?name a folder for the results}")
shift
nvconform=$(realpath "$(command -v "${NVCONFORM:-nvconform}")")
shards=${SHARDS:-8}
read -r -a on_cpu <<<"${CPU_OPTIONS:---cpus-per-task=4}"
read -r -a on_gpu <<<"${GPU_OPTIONS:---gpus=1}"

# Nodes often have no network, so the tools are installed here.
"$nvconform" toolchain install llvm-24 ptxas
# A job that fails leaves earlier results in place, and they would then be merged as if they were its own.
if [ -e "$out/run-1" ] || [ -e "$out/kernels.bundle" ]; then
    echo "$out holds an earlier submission; name a new folder" >&2
    exit 2
fi
mkdir -p "$out"
# Where there are several clusters, sbatch prints `id;cluster`, and a dependency takes the id alone.
submit() {
    sbatch --parsable --chdir="$out" --output="%x-%j.log" --export="ALL,NVCONFORM=$nvconform,SHARDS=$shards" "$@" |
        cut --delimiter=';' --fields=1
}

compile=$(submit --job-name=compile --array="1-$shards" "${on_cpu[@]}" /dev/stdin "$@" <<'JOB'
#!/bin/sh
"$NVCONFORM" run "$@" --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --gpu off --out "run-$SLURM_ARRAY_TASK_ID"
JOB
)
bundle=$(submit --job-name=bundle "${on_cpu[@]}" /dev/stdin "$@" <<'JOB'
#!/bin/sh
"$NVCONFORM" bundle "$@" -o kernels.bundle
JOB
)
execute=$(submit --job-name=execute --array="1-$shards" --dependency="afterany:$bundle" "${on_gpu[@]}" <<'JOB'
#!/bin/sh
"$NVCONFORM" execute kernels.bundle --record --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --out "execute-$SLURM_ARRAY_TASK_ID"
JOB
)
submit --job-name=report --dependency="afterany:$compile:$execute" <<'JOB'
#!/bin/sh
for shard in $(seq "$SHARDS"); do set -- "$@" "run-$shard" "execute-$shard"; done
"$NVCONFORM" merge "$@" --out all
status=$?
# A shard that is missing or unfinished fails the job, but the others still get their report.
[ $status -ne 2 ] || "$NVCONFORM" merge ./*-*/results.json --partial --out all
"$NVCONFORM" report all
exit $status
JOB
