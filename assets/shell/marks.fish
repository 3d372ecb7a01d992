# Purser has fish read this after your own files, to mark each prompt, and each command's start and exit
# code (OSC 133). Changes here are overwritten.
function __purser_prompt --on-event fish_prompt
    printf '\e]133;A\a'
end
function __purser_start --on-event fish_preexec
    printf '\e]133;C\a'
end
function __purser_end --on-event fish_postexec
    printf '\e]133;D;%s\a' $status
end
