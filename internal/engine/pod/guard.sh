kill -0 -$$ || { echo "the container runtime gave this shell no process group of its own" >&2; exit 1; }
printf R
read -r agecask_mark && read -r agecask_private || exit 1
while read -r agecask_line || exit 1; [ "$agecask_line" ]; do
  agecask_line=$(printf '%b.' "$agecask_line")
  export "${agecask_line%.}"
done
{
  while read -r size || kill -9 -$$; [ "$size" != 0 ]; do
    dd bs="$size" count=1 iflag=fullblock 2>/dev/null || { echo "the container needs a dd that knows iflag=fullblock" >&2; kill -9 -$$; }
  done
  exec >&-
  read -r goodbye || kill -9 -$$
} | {
  { printf %b "$agecask_private" | exec "$@" 3<&0 <&4 4<&-; } 4<&0
  printf '\001%s%03d' "$agecask_mark" $?
  exec dd bs=65536 of=/dev/null 2>/dev/null
}
