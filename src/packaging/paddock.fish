# Completion for fish. The program works out the candidates; its status asks for files or commands too.

function __paddock_candidates
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    set words[1] (string replace --regex "^~/" "$HOME/" -- $words[1])
    $words[1] complete -- $words[2..] "$typed" 2>/dev/null
    switch $status
        case 10
            # A command that fish does not know gets its own completion of paths.
            complete --do-complete "__paddock_path $typed"
        case 11
            complete --do-complete "$typed"
    end
end

complete --command paddock --no-files --keep-order --arguments '(__paddock_candidates)'
