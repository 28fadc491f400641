name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v6
        with: { name: binary, path: target/release/nvconform }

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
        command: ["run --time 20m --seed ${{ github.run_number }}", sweep]
    steps:
      - uses: actions/download-artifact@v7
        with: { name: binary }
      - run: chmod +x nvconform
      # The report job gives the verdict, so only a command that broke fails this one.
      - run: >
          ./nvconform ${{ matrix.command }} --toolchain llvm-24 --toolchain llvm-21
          --shard ${{ matrix.shard }}/4 --out part || test $? = 1 -o $? = 3
      - uses: actions/upload-artifact@v6
        if: always()
        with: { name: "part-${{ strategy.job-index }}", path: part }

  report:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v7
      - run: chmod +x binary/nvconform
      - run: binary/nvconform merge part-* --out all
      # A shard that is missing or unfinished fails the step above, but the others still get their report.
      - if: always()
        run: test -e all/results.json || binary/nvconform merge part-*/results.json --partial --out all || true
      - if: always()
        run: binary/nvconform report all && cat all/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with: { name: report, path: all }
