name: toposync preview
description: Shows what a pull request would change in Kubernetes, in what order, and what it would destroy

inputs:
  source:
    description: A directory of the checkout, or a Git URL
    default: .
  path:
    description: The app's directory within the source
    default: ""
  all:
    description: Preview every app that the change touches (true or false)
    default: "false"
  base:
    description: The commit to compare with
    default: ${{ github.event.pull_request.base.sha }}
  ref:
    description: The commit to preview
    default: ${{ github.event.pull_request.head.sha }}
  app:
    description: Compare with this app in the cluster, and not with the base
    default: ""
  fail-on:
    description: What fails the job, as for `toposync diff --fail-on`
    default: none
  comment:
    description: Keep a comment on the pull request up to date (true or false)
    default: "true"
  trusted:
    description: Pass `--trusted` (true or false). Never for a fork's pull request
    default: "false"
  token:
    description: The token that comments, and that fetches from this forge and no other server
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Look for toposync
      id: find
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        if ! command -v toposync; then
          digest=$(find Cargo.toml Cargo.lock src -type f -print0 | sort -z | xargs -0 shasum -a 256 | shasum -a 256)
          echo "key=toposync-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-${digest%% *}" >> "$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/toposync/bin" >> "$GITHUB_PATH"
        fi

    - name: Restore an earlier build
      id: restore
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ runner.temp }}/toposync/bin

    - name: Build toposync
      if: steps.find.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      # In the workspace, the pull request could choose the toolchain and Cargo's configuration.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/toposync" --target-dir "$RUNNER_TEMP/toposync-build"

    # Saved here, as the end of a job that the preview fails would not save it.
    - name: Save the build
      if: steps.find.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ runner.temp }}/toposync/bin

    - name: Preview
      id: preview
      shell: bash
      env:
        PREVIEW_SOURCE: ${{ inputs.source }}
        PREVIEW_PATH: ${{ inputs.path }}
        PREVIEW_ALL: ${{ inputs.all }}
        PREVIEW_BASE: ${{ inputs.base }}
        PREVIEW_REF: ${{ inputs.ref }}
        PREVIEW_APP: ${{ inputs.app }}
        PREVIEW_FAIL_ON: ${{ inputs.fail-on }}
        PREVIEW_COMMENT: ${{ inputs.comment }}
        PREVIEW_TRUSTED: ${{ inputs.trusted }}
        TOPOSYNC_FORGE_TOKEN: ${{ inputs.token }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        switch() {
          case $2 in
            true) arguments+=("--$1") ;;
            false) ;;
            *) refuse "The input $1 must be true or false." ;;
          esac
        }

        # Always a commit: the workspace also holds untracked files, such as credentials.
        [ -n "$PREVIEW_REF" ] || refuse "This event has no pull request. Set the input ref."
        arguments=(diff -o markdown "--ref=$PREVIEW_REF" "--fail-on=$PREVIEW_FAIL_ON")
        if [ -n "$PREVIEW_APP" ]; then
          arguments+=("--app=$PREVIEW_APP")
        else
          [ -n "$PREVIEW_BASE" ] || refuse "This event has no pull request. Set the input base."
          arguments+=("--base=$PREVIEW_BASE")
        fi
        [ -z "$PREVIEW_PATH" ] || arguments+=("--path=$PREVIEW_PATH")
        switch all "$PREVIEW_ALL"
        switch comment "$PREVIEW_COMMENT"
        switch trusted "$PREVIEW_TRUSTED"

        # A shallow checkout lacks history. Git matches the server of each request against this
        # helper, so no URL, remote, submodule or redirect can take the token elsewhere.
        if [ -n "${GITHUB_SERVER_URL:-}" ] && [ -n "$TOPOSYNC_FORGE_TOKEN" ]; then
          entry=${GIT_CONFIG_COUNT:-0}
          # The empty value sets aside the runner's own helpers.
          for helper in '' '!printf "username=x-access-token\npassword=%s\n" "$TOPOSYNC_FORGE_TOKEN" #'; do
            export "GIT_CONFIG_KEY_$entry=credential.$GITHUB_SERVER_URL.helper" "GIT_CONFIG_VALUE_$entry=$helper"
            entry=$((entry + 1))
          done
          export GIT_CONFIG_COUNT=$entry
        fi

        # The log quotes manifests, which must not give commands to the runner.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        status=0
        toposync "${arguments[@]}" -- "$PREVIEW_SOURCE" 2>&1 >> "$GITHUB_STEP_SUMMARY" || status=$?
        echo "::$resume::"
        exit "$status"
