#!/bin/sh
# The demo's stand-in for an agent. It has no model, and tells Paddock what it does as a real one would:
# by hooks, a transcript and its screen. $1 is its part, and $2 is "watched" if a person is there.
transcript=${PADDOCK_RUN_DIR:-/tmp}/talk.jsonl
answers=0

report() {
	printf '{"hook_event_name": "%s", "transcript_path": "%s"%s}' "$1" "$transcript" "${2:-}" |
		paddock hook claude --report >/dev/null
}

# answer REASON TEXT: writes down what its model might have said and cost.
answer() {
	answers=$((answers + 1))
	printf '{"type": "message", "id": "%d", "timestamp": "%s", "message": {"role": "assistant", "model": "stand-in",
		"stopReason": "%s", "content": "%s", "errorMessage": "%s", "usage": {"input": 9000, "output": 700, "cost": {"total": 0.04}}}}' \
		"$answers" "$(date -u +%FT%T.%3NZ)" "$1" "$2" "$2" | tr -d '\n' >>"$transcript"
	echo >>"$transcript"
}

begin() {
	printf '\033[H\033[2J\033[1mTask: %s\033[m\n\n' "$1"
	report UserPromptSubmit ", \"prompt\": \"$1\""
}

call() {
	echo "\$ $1"
	answer toolUse ""
	printf '{"tool_name": "Bash", "tool_input": {"command": "%s"}}' "$1" | paddock hook claude >/dev/null
	eval "$1"
	report PostToolUse
}

finish() {
	printf '\n%s\n' "$2"
	answer "$1" "$2"
	report Stop
}

build() {
	for part in $(seq "$1"); do
		head -c $((part % 9 * 6 + 4))000000 /dev/zero >/dev/shm/part-$$
		printf '\033[32mok\033[m  part %d of %d  %s\n' "$part" "$1" "$(sha256sum </dev/shm/part-$$ | cut -c1-16)"
		rm /dev/shm/part-$$
		sleep 0.3
	done
}

report SessionStart
case $1 in
fix-login)
	begin "Fix the login form, which takes an empty password"
	call "echo 'require(password)' >> login.js"
	finish stop "The form now refuses an empty password. Shall I add a test?"
	;;
add-search)
	begin "Add a search to the shop"
	call "ls"
	printf '\033[H\033[2JWhich index shall the search use?\n\n> 1. SQLite\n  2. PostgreSQL\n'
	if [ "$2" = watched ]; then read -r choice; else sleep 1; fi
	printf '\033[H\033[2J'
	finish stop "The search now uses $([ "$choice" = 2 ] && echo PostgreSQL || echo SQLite)."
	;;
update-docs)
	begin "Update the documentation"
	call "ls"
	finish error "API error 500: the model is overloaded"
	;;
run-benchmarks)
	begin "Run all the benchmarks"
	call "build $([ "$2" = watched ] && echo 600 || echo 6)"
	finish stop "All have run."
	;;
check-kernel)
	begin "Find out which kernel the host runs"
	call "unshare --user true"
	call "paddock host --reason 'to see its kernel' -- uname -sr"
	finish stop "That is as much as I could find out."
	;;
tidy-up)
	begin "Tidy up"
	call "rm -rf drafts"
	finish stop "I have deleted the drafts. Oh. Those were yours."
	exit
	;;
esac

while [ "$2" = watched ] && read -r _; do
	begin "Go on"
	sleep 2
	finish stop "A real agent would have done that. I only stand in for one."
done
[ "$1" != update-docs ]
