#include "ml/debugging/prompt.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/vm/listing.h"

namespace delta::ml {
namespace {

constexpr const char* kHelp = R"(  Enter                   finish this batch, and pause before the next
  step [N]                do one instruction, or N
  continue LAYER          go on to the next instruction that computes for that layer
  print NAME [INDEX]      a layer's output, a weight, the loss, or a register such as h12
  gradient NAME [INDEX]   the loss's gradient with respect to a layer's output or a weight
  list                    the instructions around this one
  names                   the layers and weights
  run                     go on without pausing
  quit                    stop, as Ctrl-C does
The start of a command is enough. An INDEX such as 0,5,7 is a sample, row and column, counted from 0.)";

std::optional<int64_t> read_count(std::string_view word) {
  int64_t count = 0;
  const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), count);
  return problem == std::errc{} && end == word.data() + word.size() && count >= 0 ? std::optional(count) : std::nullopt;
}

// The values along the last axis, at an index into the others. Those that it leaves out are 0.
std::string values_at(const Tensor& tensor, std::string index) {
  constexpr int64_t kMostShown = 32;
  const Shape& shape = tensor.shape();
  std::ranges::replace_if(
      index, [](char letter) { return letter == ',' || letter == '[' || letter == ']'; }, ' ');
  std::istringstream words(index);
  std::vector<std::string> place;
  int64_t first = 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    std::string word = "0";
    words >> word;
    const std::optional<int64_t> at = read_count(word);
    if (!at || *at >= shape[axis]) {
      throw Error(fmt::format("'{}' is no index into {}", word, to_string(tensor.type())), "indices count from 0");
    }
    first = first * shape[axis] + *at;
    place.push_back(axis + 1 < shape.rank() ? word : word + ":");
  }
  if (std::string extra; words >> extra)
    throw Error(fmt::format("{} has fewer axes than that", to_string(tensor.type())));
  const int64_t left = shape.channels() - first % shape.channels();
  std::string text = fmt::format("  [{}] =", join(place, ","));
  for (int64_t at = 0; at < std::min(left, kMostShown); ++at)
    text += fmt::format(" {:.5g}", tensor.view().at(first + at));
  return left > kMostShown ? text + " ..." : text;
}

class Prompt {
 public:
  Prompt(TapeMachine& machine, Replay& replay) : machine_(machine), program_(machine.program()), replay_(replay) {}

  bool run() {
    machine_.reset();
    for (const auto& [name, value] : machine_.bound_inputs()) {
      log::show(fmt::format("  {}: {}", name, summarize(Tensor::copy_of(value))));
    }
    log::show("Enter runs this batch; 'help' lists the other commands.");
    while (state_ == State::asking) ask();
    // A batch that has begun is finished, so that the weights are those of a whole step.
    if (machine_.counter() == 0) throw_if_interrupted();
    machine_.resume();
    return state_ == State::to_next_batch;
  }

 private:
  enum class State { asking, to_next_batch, to_the_end };
  struct Command {
    std::string name;
    void (Prompt::*run)(const std::string& argument);
  };

  void ask() {
    const std::optional<std::string> line = log::ask("(delta) ");
    if (!line) {
      if (!interrupt_requested()) log::show("There is no more input, so the run goes on without pausing.");
      state_ = State::to_the_end;
      return;
    }
    try {
      obey(trimmed(*line));
    } catch (const WatchFault&) {
      throw;
    } catch (const Error& error) {
      log::error(error.what(), error.hint());
    }
  }

  void obey(const std::string& line) {
    static const std::vector<Command> commands = {
        {"step", &Prompt::step},         {"continue", &Prompt::go_on}, {"print", &Prompt::print},
        {"gradient", &Prompt::gradient}, {"list", &Prompt::list},      {"names", &Prompt::names},
        {"run", &Prompt::release},       {"quit", &Prompt::quit},      {"help", &Prompt::help}};
    if (line.empty()) return go_on("");
    const std::string word = line.substr(0, line.find_first_of(" \t"));
    std::vector<std::string> known;
    for (const Command& command : commands) {
      if (command.name.starts_with(lower_case(word))) return (this->*command.run)(trimmed(line.substr(word.size())));
      known.push_back(command.name);
    }
    throw Error(fmt::format("unknown command '{}'", word), suggest_name(word, known));
  }

  void step(const std::string& argument) {
    const std::optional<int64_t> count = argument.empty() ? 1 : read_count(argument);
    if (!count)
      throw Error(fmt::format("'{}' is not a number of instructions", argument), "to go to a layer, use 'continue'");
    for (int64_t done = 0; done < *count && !machine_.finished(); ++done) {
      const Instruction& instruction = program_.instructions[machine_.counter()];
      log::show("  " + listing_line(program_, machine_.counter()));
      machine_.step();
      if (instruction.opcode != Opcode::exec) continue;
      for (size_t index = 0; index < program_.graph.node(instruction.node).types.size(); ++index) {
        const Register result = instruction.writes[index];
        log::show(fmt::format("{:10}{}: {}", "", to_string(result), summarize(machine_.peek(result))));
      }
    }
    show_position();
  }

  void go_on(const std::string& layer) {
    if (layer.empty()) {
      state_ = State::to_next_batch;
      return;
    }
    const std::vector<bool> of_the_batch = nodes_of_the_batch(program_.graph);
    for (size_t counter = machine_.counter() + 1; counter < program_.instructions.size(); ++counter) {
      const Instruction& instruction = program_.instructions[counter];
      const bool gives_value = instruction.opcode == Opcode::exec || instruction.opcode == Opcode::load_arg;
      if (!gives_value || !of_the_batch[instruction.node]) continue;
      if (!program_.graph.node(instruction.node).origin.has_layer(layer)) continue;
      machine_.run_until(counter);
      return show_position();
    }
    require_name(layer);
    throw Error(fmt::format("no later instruction of this batch computes for '{}'", layer),
                "'print' shows its value all the same, and Enter goes to the next batch");
  }

  void print(const std::string& argument) {
    const auto [name, index] = name_and_index(argument);
    const std::optional<int64_t> number = read_count(std::string_view(name).substr(1));
    const size_t device = std::string_view("hd").find(name[0]);
    if (!replay_.has(name) && number && device < program_.banks.size() &&
        *number < std::ssize(program_.banks[device].registers)) {
      return show(name, machine_.peek({static_cast<int>(device), static_cast<int>(*number)}), index);
    }
    require_name(name);
    show(name, replay_.values({name})[0], index);
  }

  void gradient(const std::string& argument) {
    const auto [name, index] = name_and_index(argument);
    require_name(name);
    if (!replay_.has(gradient_name(name))) {
      throw Error(fmt::format("'{}' has no gradient in this batch", name),
                  "only training computes gradients, and not for the input, stored statistics or a last softmax");
    }
    show(gradient_name(name), replay_.values({gradient_name(name)})[0], index);
  }

  void list(const std::string&) {
    constexpr size_t kAround = 6;
    const size_t here = machine_.counter();
    for (size_t at = here - std::min(here, kAround); at < std::min(here + kAround + 1, program_.instructions.size());
         ++at) {
      log::show((at == here ? "=>" : "  ") + listing_line(program_, at));
    }
  }

  void names(const std::string&) { log::show(join(value_names(*program_.source), " ")); }
  void help(const std::string&) { log::show(kHelp); }
  void release(const std::string&) { state_ = State::to_the_end; }

  void quit(const std::string&) {
    request_interrupt();
    state_ = State::to_the_end;
  }

  // A layer's name may hold spaces.
  std::pair<std::string, std::string> name_and_index(const std::string& argument) const {
    if (argument.empty()) throw Error("a name is missing", "'names' lists them");
    const size_t end = replay_.has(argument) ? std::string::npos : argument.find_last_not_of("0123456789,[] ");
    const size_t start = end == std::string::npos ? end : argument.find_first_of(" [", end);
    return {argument.substr(0, start), start == std::string::npos ? "" : argument.substr(start)};
  }

  void require_name(const std::string& name) const {
    if (replay_.has(name)) return;
    const std::vector<std::string> known = value_names(*program_.source);
    throw Error(fmt::format("no layer or weight is named '{}'", name),
                nearest_name(name, known) ? suggest_name(name, known) : "'names' lists them");
  }

  static void show(const std::string& name, const Tensor& value, const std::string& index) {
    const bool is_scalar = value.shape().rank() == 0 && index.empty();
    log::show(fmt::format("{}: {}{}", name, summarize(value), is_scalar ? "" : "\n" + values_at(value, index)));
  }

  void show_position() const {
    log::show(machine_.finished() ? "This batch is done; Enter goes to the next."
                                  : "=>" + listing_line(program_, machine_.counter()));
  }

  TapeMachine& machine_;
  const Program& program_;
  Replay& replay_;
  State state_ = State::asking;
};

}  // namespace

bool run_at_prompt(TapeMachine& machine, Replay& replay) { return Prompt(machine, replay).run(); }

}  // namespace delta::ml
