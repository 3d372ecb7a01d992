# Purser starts zsh with ZDOTDIR here. This puts it back, so that zsh goes on to read your own files, and
# has it mark each prompt, and each command's start and exit code (OSC 133). Changes here are overwritten.
if (( ${+PURSER_ZDOTDIR} )); then ZDOTDIR=$PURSER_ZDOTDIR; else unset ZDOTDIR; fi
purser_exec=$PURSER_EXEC
unset PURSER_ZDOTDIR PURSER_EXEC
[[ -r ${ZDOTDIR-$HOME}/.zshenv ]] && source ${ZDOTDIR-$HOME}/.zshenv

__purser_prompt() { builtin printf '\033]133;D;%s;exec=%s\007\033]133;A\007' $? "${__purser_nonce-}" >/dev/tty }
__purser_start() {
  emulate -L zsh
  __purser_arm
  # zsh prints this, and a row of spaces, before precmd. The mark keeps them out of the command's output.
  [[ ${PROMPT_EOL_MARK-} == *']133;'* ]] || PROMPT_EOL_MARK=$'%{\e]133;purser;out\a%}'${PROMPT_EOL_MARK-'%B%S%#%s%b'}
  local line=${${1[1,3000]//\%/%25}//$'\n'/%0A}
  builtin printf '\033]133;C;cmdline_url=%s\007' "${line//[[:cntrl:]]/ }" >/dev/tty
}
# This runs again around each command, since a start-up file or a `purser exec` may have set these arrays.
__purser_arm() {
  emulate -L zsh
  typeset -ga precmd_functions preexec_functions
  (( ${precmd_functions[(I)__purser_prompt]} )) || precmd_functions+=(__purser_prompt)
  (( ${preexec_functions[(I)__purser_start]} )) || preexec_functions+=(__purser_start)
}
__purser_arm
