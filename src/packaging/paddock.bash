# shellcheck shell=bash
# Completion for bash. The program works out the candidates; its status asks for files or commands too.

_paddock() {
	local typed=${COMP_WORDS[COMP_CWORD]} found status word words=()

	# Bash splits words at these, and Paddock does not.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
		if [[ $word == [:=] || (${#words[@]} -gt 0 && ${words[-1]} == *[:=]) ]]; then
			words[-1]+=$word
		else
			words+=("$word")
		fi
	done
	found=$("${COMP_WORDS[0]}" complete -- "${words[@]}" 2>/dev/null)
	status=$?
	mapfile -t COMPREPLY < <(printf %s "$found" | cut -f1)
	case $status in
	10)
		compopt -o filenames
		mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$typed")
		;;
	11) mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -c -- "$typed") ;;
	esac
}

complete -F _paddock paddock
