// Small messages between a rank and rank 0. Nothing here blocks: a blocking MPI call burns a whole core.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <optional>

namespace ballast {

enum class Tag { kBeat, kBeatAnswer, kTaskRequest, kTask };

struct Message {
  int rank = 0;  ///< The other end.
  std::array<int64_t, 2> words{};
};

/// Returns at once: MPI sends a message this small without waiting for its receiver.
inline void send(Tag tag, const Message& message) {
  MPI_Send(message.words.data(), 2, MPI_INT64_T, message.rank, static_cast<int>(tag), MPI_COMM_WORLD);
}

inline std::optional<Message> try_receive(Tag tag) {
  int found = 0;
  MPI_Message handle = nullptr;
  MPI_Status status;
  MPI_Improbe(MPI_ANY_SOURCE, static_cast<int>(tag), MPI_COMM_WORLD, &found, &handle, &status);
  if (found == 0) return std::nullopt;
  Message message{status.MPI_SOURCE};
  MPI_Mrecv(message.words.data(), 2, MPI_INT64_T, &handle, MPI_STATUS_IGNORE);
  return message;
}

}  // namespace ballast
