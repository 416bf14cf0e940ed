// Classifies a scene through delta's library.
#include <delta/delta.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: classify_scene MODEL IMAGE MAP\n";
    return 2;
  }
  try {
    const delta::Model model(argv[1]);
    for (const delta::ModelClass& each : model.classes()) std::cout << each.value << ' ' << each.name << '\n';
    model.classify(argv[2], argv[3]);
  } catch (const delta::Failure& failure) {
    std::cerr << failure.what() << '\n' << failure.hint() << '\n';
    return 1;
  }
  return 0;
}
