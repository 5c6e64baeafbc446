#!/bin/bash
# Stands in for kubectl and a cluster. A node behaves as its name says; pods are files in $CLUSTER.
echo "$*" >>"$CLUSTER/calls"
case "$1 $2" in
'config view') echo '{}' ;;
'get nodes') printf 'node/%s\n' one two three ;;
'get --output=name') [ "$3" != node/ghost ] || { echo 'nodes "ghost" not found' >&2; exit 1; } ;;
'get --output=json')
    namespace=${*: -1}
    cat "$CLUSTER/${namespace#--namespace=}.${3/\//.}.json" 2>/dev/null || { echo "$3 is forbidden" >&2; exit 1; }
    ;;
'get --raw')
    answer=$CLUSTER/$(tr '/?&' '...' <<<"${3#/}")
    [ ! -e "$answer" ] || exec cat "$answer"
    [[ ! $3 =~ nodes|cronjobs|secret ]] || { echo "Error from server (Forbidden): ${3%\?*} is forbidden" >&2; exit 1; }
    [[ $3 != *limit=* ]] || exec echo '{"items": []}'
    echo 'Error from server (NotFound): not found' >&2
    exit 1
    ;;
'create --filename=-')
    pod=$(cat)
    name=$(grep -oP '"name":"\Kproxytrace-[^"]+' <<<"$pod")
    grep -oP '"nodeName":"\K[^"]+' <<<"$pod" >"$CLUSTER/pods/$name"
    find "$CLUSTER/pods" -type f | wc -l >>"$CLUSTER/concurrent"
    ;;
'get pod')
    state='"running": {}'
    [ "$(cat "$CLUSTER/pods/$3")" != no-image ] || state='"waiting": {"reason": "ErrImagePull"}'
    echo "{\"status\": {\"containerStatuses\": [{\"state\": {$state}}]}}"
    ;;
'logs --follow')
    case $(cat "$CLUSTER/pods/$3") in
    old-kernel) echo 'error: this kernel lacks BPF ring buffers' ;;
    slow) head -n -1 "$TRACE" && touch "$CLUSTER/following" && exec sleep 100 ;;
    *) sleep 0.2 && cat "$TRACE" ;;
    esac
    ;;
'delete pod') rm "$CLUSTER/pods/$3" ;;
'delete pods') rm -f "$CLUSTER"/pods/* ;;
esac
