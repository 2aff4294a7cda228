halt() {
  read -r self rest </proc/self/stat
  while :; do
    shell= running= stopped=
    for file in /proc/[0-9]*/stat; do
      read -r stat <"$file" || continue
      pid=${stat%% *}
      set -- ${stat##*) }
      case $3:$pid:$2:$1 in
        *:Z | $$:$$:* | $$:"$self":*) ;;
        $$:*:$$:*) shell=$pid ;;
        $$:*:[Tt]) stopped="$stopped $pid" ;;
        $$:*) running="$running $pid" ;;
      esac
    done
    [ "$shell$running$stopped" ] || exit 1
    kill -TERM $shell
    if [ "$running" ]; then kill -STOP $running; else kill -KILL $stopped; fi
    sleep 0.02
  done 2>/dev/null
}
kill -0 -$$ && [ -r /proc/self/stat ] || { echo "the container gives this shell no process group of its own, or no /proc" >&2; exit 1; }
[ "$(echo x | dd bs=2 count=1 iflag=fullblock 2>/dev/null)" = x ] || { echo "the container needs a dd that knows iflag=fullblock" >&2; exit 1; }
printf R
read -r agecask_mark && read -r agecask_private || exit 1
while read -r agecask_line || exit 1; [ "$agecask_line" ]; do
  agecask_line=$(printf '%b.' "$agecask_line")
  export "${agecask_line%.}"
done
{
  while read -r size || halt; [ "$size" != 0 ]; do
    dd bs="$size" count=1 iflag=fullblock 2>/dev/null || halt
  done
  exec >&-
  read -r goodbye || halt
} | {
  trap 'exit 1' TERM
  { printf %b "$agecask_private" | exec "$@" 3<&0 <&4 4<&-; } 4<&0
  printf '\001%s%03d' "$agecask_mark" $?
  exec dd bs=65536 of=/dev/null 2>/dev/null
}
