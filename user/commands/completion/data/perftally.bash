# Completion of perftally in bash. The program itself works out what may come next.

# _perftally_delegate COUNT: completes the command that follows so many words.
_perftally_delegate() {
  if ! declare -F _command_offset >/dev/null; then
    compopt -o bashdefault -o default
    return
  fi
  # COMP_WORDS is also split at colons and equals signs.
  local rest=$COMP_LINE index=0 words=0
  while ((words < $1 && index < COMP_CWORD)); do
    rest=${rest#*"${COMP_WORDS[index++]}"}
    if [[ $rest == [[:space:]]* ]]; then ((++words)); fi
  done
  _command_offset "$index"
}

_perftally() {
  local kind number line name
  COMPREPLY=()
  {
    read -r kind number
    while IFS= read -r line; do
      name=${line%%$'\t'*}
      # Readline's word may begin before or after the part that the names complete.
      if ((COMP_TYPE == 63)); then COMPREPLY+=("$name"); else COMPREPLY+=("$2${name:number}"); fi
      if [[ $name == *[:/=] ]]; then compopt -o nospace; fi
    done
  } < <("${1/#\~\//$HOME/}" __complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)

  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs) mapfile -t COMPREPLY < <(compgen -c -- "$2") && compopt -o default ;;
    command) _perftally_delegate "$number" ;;
  esac
}

complete -F _perftally perftally
