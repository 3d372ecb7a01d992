# Purser has fish read this after your own files, to mark each prompt, and each command's start and exit
# code (OSC 133). Changes here are overwritten.
set -g purser_exec $PURSER_EXEC
set -e PURSER_EXEC
function __purser_prompt --on-event fish_prompt --on-event fish_cancel
    printf '\e]133;A\a'
end
function __purser_start --on-event fish_preexec
    printf '\e]133;C;cmdline_url=%s\a' (string escape --style=url -- $argv[1] | string sub --length 12000)
end
function __purser_end --on-event fish_postexec
    printf '\e]133;D;%s;exec=%s\a' $status "$__purser_nonce"
end
