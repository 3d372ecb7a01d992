# Purser starts bash with this in place of ~/.bashrc. It reads what bash would have, and then has it
# mark each prompt, and each command's start and exit code (OSC 133). Changes here are overwritten.
__purser_reads=$PURSER_SHELL_READS
unset PURSER_SHELL_READS
case $__purser_reads in
profile)
  [ -r /etc/profile ] && . /etc/profile
  for __purser_reads in ~/.bash_profile ~/.bash_login ~/.profile; do
    if [ -r "$__purser_reads" ]; then
      . "$__purser_reads"
      break
    fi
  done
  ;;
rc) [ -r ~/.bashrc ] && . ~/.bashrc ;;
esac
unset __purser_reads

purser_exec=$PURSER_EXEC
unset PURSER_EXEC
__purser_mark() {
  local code=$?
  printf '\033]133;D;%s;exec=%s\007\033]133;A\007' "$code" "${__purser_nonce-}" >/dev/tty
  [[ ${PS1-} == *']133;B'* ]] || PS1+='\[\e]133;B\a\]'
  [[ ${PS2-} == *']133;B'* ]] || PS2='\[\e]133;A;k=s\a\]'${PS2-}'\[\e]133;B\a\]'
  return "$code"
}
# This runs again after each `purser exec`, whose command may have set these variables.
__purser_arm() {
  if [[ ${PROMPT_COMMAND[*]-} == *__purser_mark* ]]; then
    :
  elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
    # Each element of the array sees the command's own code, and assigning to the name sets only the first.
    PROMPT_COMMAND[133]=__purser_mark
  else
    PROMPT_COMMAND="__purser_mark${PROMPT_COMMAND:+
$PROMPT_COMMAND}"
  fi
  [[ ${PS0-} == '\e]133;C\a'* ]] || PS0='\e]133;C\a'${PS0:+$PS0'\e]133;purser;in\a'}
  export -n PROMPT_COMMAND PS0 PS1 PS2
}
__purser_arm
