# Purser starts zsh with ZDOTDIR here. This puts it back, so that zsh goes on to read your own files, and
# has it mark each prompt, and each command's start and exit code (OSC 133). Changes here are overwritten.
if (( ${+PURSER_ZDOTDIR} )); then ZDOTDIR=$PURSER_ZDOTDIR; else unset ZDOTDIR; fi
unset PURSER_ZDOTDIR
[[ -r ${ZDOTDIR-$HOME}/.zshenv ]] && source ${ZDOTDIR-$HOME}/.zshenv

__purser_prompt() { builtin printf '\033]133;D;%s\007\033]133;A\007' $? }
__purser_start() {
  (( ${precmd_functions[(I)__purser_prompt]} )) || precmd_functions+=(__purser_prompt)
  builtin printf '\033]133;C\007'
}
typeset -ga precmd_functions preexec_functions
precmd_functions+=(__purser_prompt)
preexec_functions+=(__purser_start)
