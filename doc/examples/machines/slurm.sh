#!/bin/sh
# A job for each task. Any arguments go to sbatch. The nodes need Paddock and socat.
#
# Slurm ends all that a step has started, so runs must descend from the job's own script. That serves
# on a socket in the job's folder, which only you can enter, and each link is a step that joins it.
folder='/tmp/{name}'
script="mkdir -m 700 $folder && trap 'chmod -R u+rwX $folder; rm -rf $folder' EXIT && trap exit TERM && \
PADDOCK_HOME=$folder/state XDG_DATA_HOME=$folder socat UNIX-LISTEN:$folder/socket,fork 'EXEC:paddock serve'"

# shellcheck disable=SC2016 # for the shell that the command starts
paddock machine add slurm \
	--start "sbatch --quiet --job-name {name} --output /dev/null $* --wrap \"$script\"" \
	--remove 'scancel --me --name {name}' \
	-- sh -c 'job=$(squeue --me -h -n "$0" -t running -o %i)
[ -n "$job" ] || { echo "it is queued: $(squeue --me -h -n "$0" -o %r)" >&2; exit 1; }
exec srun --jobid "$job" --overlap --unbuffered socat - "UNIX-CONNECT:/tmp/$0/socket"' '{name}'
