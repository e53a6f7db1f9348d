#include "record/launcher.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/environment.h"
#include "record/ancestry.h"

namespace xfertrace {
namespace {

constexpr const char* kTorchrunMark = "TORCHELASTIC_RUN_ID";

bool is_set(const char* variable) { return !environment(variable).empty(); }

std::optional<uint32_t> number_in(const char* variable) {
  const std::string text = environment(variable);
  const char* end = text.data() + text.size();
  int32_t number = -1;
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) return std::nullopt;
  return number;
}

RankInfo rank_from_variables(const char* rank, const char* count) {
  return {.rank = number_in(rank), .rank_count = number_in(count).value_or(0)};
}

// A launcher may start an interactive shell, and then each command typed there is a job. The
// `launch` still joins the commands that are typed into the shells of different ranks.
RankInfo in_job(RankInfo found, const Task& task, const std::string& job,
                const std::string& launch) {
  found.job = task.is_under_interactive_shell ? "" : job;
  found.launch = launch;
  found.task = task.process.id();
  return found;
}

std::string value_of_option(const std::string& arguments, const std::string& option) {
  const size_t at = arguments.find('\0' + option + '\0');
  if (at == std::string::npos) return {};
  const size_t start = at + option.size() + 2;
  return arguments.substr(start, arguments.find('\0', start) - start);
}

// The variables of torch.distributed, which other launchers and the program itself can set too.
RankInfo rank_from_torch_variables() {
  RankInfo found = rank_from_variables("RANK", "WORLD_SIZE");
  if (!found.rank) return {};
  found.task = find_task("RANK").process.id();
  if (const std::string address = environment("MASTER_ADDR"); !address.empty()) {
    found.launch =
        "torch " + environment(kTorchrunMark) + " " + address + ":" + environment("MASTER_PORT");
  }
  return found;
}

// torchrun's run id is "none" unless the user gives one, so a launch is identified by the agent
// process that torchrun runs on each node.
RankInfo rank_from_torchrun() {
  if (!is_set(kTorchrunMark)) return {};
  const RankInfo own = rank_from_torch_variables();
  const Task task = find_task(kTorchrunMark);
  RankInfo found = in_job(own, task, "torchrun-" + task.launcher.id(), own.launch);
  // A worker that the agent restarts is the same rank of the same job.
  found.task = task.launcher.id();
  return found;
}

// A PMIx namespace is little more than the launcher's host name and pid, which are the same in each
// run of a container. The address of the node's PMIx server is added to the job's id, because its
// port is new each time.
RankInfo in_pmix_namespace(const RankInfo& found, const std::string& scope = "") {
  const std::string name = environment("PMIX_NAMESPACE");
  if (!found.rank || name.empty()) return found;
  const Task task = find_task("PMIX_NAMESPACE");
  std::string server = environment("PMIX_SERVER_URI2") + environment("PMIX_SERVER_URI4");
  if (server.empty()) server = task.launcher.id();
  return in_job(found, task, "mpi-" + name + "-" + short_hash(scope + host_name() + server),
                "pmix " + name + " " + scope);
}

// jsrun's namespaces are unique only within one LSF job, so the job's id is added.
RankInfo rank_from_jsrun() {
  return in_pmix_namespace(rank_from_variables("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
                           environment("LSB_JOBID"));
}

// Before Open MPI 5, mpirun gives all nodes of a launch one random key, which identifies it.
RankInfo rank_from_open_mpi() {
  const RankInfo found = rank_from_variables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  if (!found.rank) return {};
  const Task task = find_task("OMPI_COMM_WORLD_RANK");
  const std::string key = environment("OMPI_MCA_orte_precondition_transports");
  std::string id = environment("PMIX_NAMESPACE");
  if (key.empty() && !id.empty()) return in_pmix_namespace(found);
  if (id.empty()) id = environment("OMPI_MCA_ess_base_jobid");
  const std::string job = "mpi-" + id + "-" + short_hash(key.empty() ? task.launcher.id() : key);
  return in_job(found, task, job, key.empty() ? "open mpi " + id : job);
}

// Slurm's MPI plugins also set the variables of PMIx, PALS and PMI, with the step's id in the form
// JOB.STEP. Such values are ignored, so that they cannot turn a step into a job after
// rank_from_slurm() has decided that it is not one.
bool is_slurm_step_id(const char* variable) {
  const std::string id = environment(variable);
  return id.starts_with("slurm.pmix.") ||
         (is_set("SLURM_JOB_ID") && id.find('.') != std::string::npos &&
          id.find_first_not_of("0123456789.") == std::string::npos);
}

// PMIx gives the number of ranks only through its library.
RankInfo rank_from_pmix() {
  if (!is_set("PMIX_NAMESPACE") || is_slurm_step_id("PMIX_NAMESPACE")) return {};
  RankInfo found{.rank = number_in("PMIX_RANK")};
  // In a program that no launcher started, Open MPI's MPI_Init sets these variables itself.
  if (found.rank == 0 && !own_status().initial_value("PMIX_RANK")) return {};
  if (found.rank == number_in("PMI_RANK")) found = rank_from_variables("PMI_RANK", "PMI_SIZE");
  return in_pmix_namespace(found);
}

RankInfo rank_from_prrte() { return is_set("PRTE_LAUNCHED") ? rank_from_pmix() : RankInfo{}; }

// The PMI variables contain no id for the launch, so one is built from other sources. MPICH's proxy
// on each node has mpiexec's address on its command line, and Intel MPI gives its ranks a UUID.
RankInfo rank_from_pmi(const char* mark) {
  if (!is_set(mark)) return {};
  RankInfo found = rank_from_variables("PMI_RANK", "PMI_SIZE");
  if (!found.rank) found.rank = number_in("PMI_ID");
  const Task task = find_task(mark);
  const std::string launch = "pmi " + environment("SLURM_JOB_ID") + environment("PBS_JOBID") + " " +
                             environment("I_MPI_HYDRA_UUID") +
                             value_of_option(task.launcher.read("cmdline"), "--control-port");
  return in_job(found, task, "mpi-" + task.launcher.id(), launch);
}

RankInfo rank_from_hydra() { return rank_from_pmi("MPI_LOCALNRANKS"); }

RankInfo rank_from_other_pmi() {
  return is_slurm_step_id("PMI_JOBID") ? RankInfo{} : rank_from_pmi("PMI_RANK");
}

// Serves the launchers that give all nodes one id, which no other launch has.
RankInfo rank_with_job_id(const std::string& job, const char* rank, const char* count) {
  const RankInfo found = rank_from_variables(rank, count);
  return found.rank ? in_job(found, find_task(rank), job, job) : RankInfo{};
}

RankInfo rank_from_flux() {
  if (!is_set("FLUX_JOB_ID")) return {};
  return rank_with_job_id("flux-" + environment("FLUX_JOB_ID"), "FLUX_TASK_RANK", "FLUX_JOB_SIZE");
}

// PALS gives the number of ranks only with Cray's PMI. In its PMIx mode, job scripts commonly set
// PALS_WORLD_SIZE themselves.
RankInfo rank_from_pals() {
  if (!is_set("PALS_APID") || is_slurm_step_id("PALS_APID")) return {};
  return rank_with_job_id("pals-" + environment("PALS_APID"), "PALS_RANKID",
                          is_set("PMI_SIZE") ? "PMI_SIZE" : "PALS_WORLD_SIZE");
}

// ALPS is the launcher (aprun) of Cray's machines from before PALS.
RankInfo rank_from_alps() {
  if (!is_set("ALPS_APP_ID") || is_set("SLURM_STEP_ID")) return {};
  return rank_with_job_id("alps-" + environment("ALPS_APP_ID"), "ALPS_APP_PE", "PMI_SIZE");
}

// Returns an id for the job step. The job and step ids are enough: the parts of a heterogeneous
// step share them, and each task of a job array has its own job id.
std::string slurm_step() {
  // A job that is queued again keeps its id, and counts its steps from 0 again.
  const uint32_t restarts = number_in("SLURM_RESTART_COUNT").value_or(0);
  return "slurm-" + environment("SLURM_JOB_ID") + "." + environment("SLURM_STEP_ID") +
         (restarts > 0 ? "-" + std::to_string(restarts) : "");
}

// A step with one task, an interactive shell and a batch script can each run many unrelated
// programs, so none of them counts as a job. The last two are recognised from the process tree,
// because the variables mislead: a step inherits SLURM_PTY_PORT from the shell that started it, and
// a batch script inherits the SLURM_STEP_ variables of a step that submitted it.
RankInfo rank_from_slurm() {
  RankInfo found = rank_from_variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  if (!found.rank || found.rank_count < 2) return {};
  const Task task = find_task("SLURM_PROCID");
  const std::string title = task.launcher.read("cmdline");
  const bool is_batch_script =
      title.starts_with("slurmstepd: [") && title.find(".batch") != std::string::npos;
  if (task.is_under_interactive_shell || is_batch_script) return {};
  // A task may start several ranks of its own.
  if (const RankInfo own = rank_from_torch_variables(); own.rank) found = own;
  return in_job(found, task, slurm_step(), slurm_step());
}

}  // namespace

RankInfo rank_info() {
  // Launchers nest, and the innermost one gives the rank, so they are tried from the inside out:
  // srun may start Flux or mpirun's daemons, and any of those may start torchrun. A launcher that
  // also sets another's variables is tried before that other.
  for (const auto ask :
       {rank_from_torchrun, rank_from_jsrun, rank_from_open_mpi, rank_from_prrte, rank_from_hydra,
        rank_from_flux, rank_from_slurm, rank_from_pals, rank_from_alps, rank_from_pmix,
        rank_from_other_pmi, rank_from_torch_variables}) {
    if (RankInfo found = ask(); found.rank) return found;
  }
  return {.rank = number_in("SLURM_PROCID")};
}

bool is_launcher() {
  constexpr std::array kNames = {
      "mpirun",        "mpirun.openmpi", "mpirun.mpich",    "mpiexec",  "mpiexec.openmpi",
      "mpiexec.mpich", "mpiexec.hydra",  "hydra_pmi_proxy", "orterun",  "orted",
      "prterun",       "prte",           "prted",           "torchrun", "pt_elastic"};
  // A worker that torchrun forks has torchrun's process name, but it is a rank and must be traced.
  return std::ranges::count(kNames, own_status().command) > 0 && !is_set(kTorchrunMark);
}

}  // namespace xfertrace
