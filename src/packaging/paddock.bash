# shellcheck shell=bash
# Completion for bash. The program works out the candidates; its status asks for files or commands too.

_paddock() {
	local typed=${COMP_WORDS[COMP_CWORD]} found status words

	# Bash splits words at colons and equals signs too, and Paddock does not.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} != [[:space:]] ]] || words+=("")
	found=$("${words[0]/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
	status=$?
	mapfile -t COMPREPLY < <(printf %s "$found" | cut -f1)
	if [[ $COMP_WORDBREAKS == *=* && ${words[-1]} == --*=* ]]; then
		COMPREPLY=("${COMPREPLY[@]#*=}")
		typed=${words[-1]#*=}
	fi
	((status == 10 || status == 11)) || return 0
	compopt -o filenames
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$( ((status == 10)) && echo -f || echo -c)" -- "$typed")
}

complete -F _paddock paddock
