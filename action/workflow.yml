# Copy this to .github/workflows/kernelfarm.yml, and name the repository that you have Kernelfarm from.
name: Kernelfarm
on:
  pull_request:
  merge_group:
  # What main has built serves every pull request.
  push:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: kernelfarm-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/kernelfarm@main
        with:
          arguments: --arch sm_90
