// Whether a launcher has started this hipsan as one rank of a job, and of which.
import { hostname } from "node:os";

type Environment = Record<string, string | undefined>;

export interface Place {
  /** Equal for the ranks of one job on one host. */
  job: string;
  host: string;
  rank: number;
  ranksHere: number;
  ranksInAll: number;
}

/** Slurm writes 4, 4, 4, 2 as "4(x3),2". */
function tasksOnNode(list = "", node = "0"): string | undefined {
  const counts = [...list.matchAll(/(\d+)(?:\(x(\d+)\))?/g)].flatMap(([, tasks, nodes = "1"]) =>
    Array<string>(Number(nodes)).fill(tasks),
  );
  return counts[Number(node)];
}

/**
 * The innermost launcher comes first, since mpirun and torchrun are themselves started by srun. Each gives a job's name,
 * a rank, and the number of ranks here and in all.
 */
const LAUNCHERS: ((env: Environment) => (string | undefined)[])[] = [
  (env) => [
    env.TORCHELASTIC_RUN_ID && `${env.MASTER_ADDR}:${env.MASTER_PORT} ${env.TORCHELASTIC_RESTART_COUNT}`,
    env.RANK,
    env.LOCAL_WORLD_SIZE,
    env.WORLD_SIZE,
  ],
  (env) => [
    env.PMIX_NAMESPACE ?? env.OMPI_MCA_ess_base_jobid,
    env.OMPI_COMM_WORLD_RANK,
    env.OMPI_COMM_WORLD_LOCAL_SIZE,
    env.OMPI_COMM_WORLD_SIZE,
  ],
  // MPICH's Hydra names no job, but one proxy is the parent of a host's ranks.
  (env) => [String(process.ppid), env.PMI_RANK, env.MPI_LOCALNRANKS, env.PMI_SIZE],
  (env) => [
    env.SLURM_STEP_ID && `${env.SLURM_JOB_ID}.${env.SLURM_STEP_ID} ${env.SLURM_NODEID}`,
    env.SLURM_PROCID,
    tasksOnNode(env.SLURM_STEP_TASKS_PER_NODE ?? env.SLURM_TASKS_PER_NODE, env.SLURM_NODEID) ?? env.SLURM_NTASKS,
    env.SLURM_STEP_NUM_TASKS ?? env.SLURM_NTASKS,
  ],
];

export function placeInJob(env: Environment): Place | undefined {
  const [job, ...numbers] = LAUNCHERS.map((read) => read(env)).find((facts) => facts.every(Boolean)) ?? [];
  const [rank, ranksHere, ranksInAll] = numbers.map(Number);
  const host = env.SLURMD_NODENAME ?? hostname();
  return job && ranksInAll > 1 ? { job: `${job} ${host}`, host, rank, ranksHere, ranksInAll } : undefined;
}
