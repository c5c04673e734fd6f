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
# Of the runs that wait in one group, GitHub keeps only the newest. So each push to main has a group of its own.
concurrency:
  group: kernelfarm-${{ github.event_name == 'pull_request' && github.ref || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/kernelfarm@main
        with:
          arguments: --arch sm_90
