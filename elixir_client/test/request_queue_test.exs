defmodule Pytok.Pool.RequestQueueTest do
  # The queue alone: the test plays both the worker and Python, and gives the time.
  use ExUnit.Case, async: true

  alias Pytok.Call.Msgpack
  alias Pytok.Pool.RequestQueue, as: Queue

  @model {"model digest", "model bytes"}
  @decoder {"decoder digest", "decoder bytes"}

  # A request's operation serves as its name.
  defp add(queue, name, fields \\ [], now \\ 0) do
    request = %Pytok.Request{
      reply_to: self(),
      caller: self(),
      body: [Msgpack.encode(name), Msgpack.encode([])],
      parts: %{model: @model, decoder: @decoder, normalizer: nil},
      weight: 1,
      timeout: :infinity
    }

    Queue.add(queue, struct!(request, fields), now)
  end

  defp queue_of(names, fields \\ []), do: Enum.reduce(names, Queue.new(), &add(&2, &1, fields))

  defp take(queue, now \\ 0) do
    {frames, [], queue} = Queue.take_frames(queue, now)
    {Enum.map(frames, &unpack/1), queue}
  end

  defp unpack(iodata), do: iodata |> IO.iodata_to_binary() |> Msgpack.decode!()
  defp names(requests), do: for(request <- requests, do: hd(unpack([0x92 | request.body])))

  defp finish(queue, id) do
    assert {:done, %{id: ^id}, {:ok, "value"}, queue} = Queue.answer(queue, id, :ok, "value", 0)
    queue
  end

  defp miss(queue, id, parts, now \\ 0) do
    digests = Msgpack.pack(for {digest, _} <- parts, do: {:bin, digest})
    assert {:pending, queue} = Queue.answer(queue, id, :missing, digests, now)
    queue
  end

  defp acknowledge(queue, id) do
    assert {:pending, queue} = Queue.answer(queue, id, :ok, "", 0)
    queue
  end

  describe "order" do
    test "requests are sent once, in order, and each answer goes to its request" do
      assert {[[a, "a", []], [b, "b", []]], queue} = take(queue_of(~w(a b)))
      assert a > 0 and b > 0 and a != b
      assert {[], queue} = take(queue)
      assert Queue.count(queue) == 2

      queue = finish(queue, a)
      assert {:done, request, {:error, "why"}, queue} = Queue.answer(queue, b, :error, "why", 0)
      assert names([request]) == ["b"]
      assert {Queue.count(queue), Queue.requests(queue)} == {0, {[], []}}
    end

    test "an answer that is out of order, unasked for or malformed is an error" do
      {[[a | _], [b | _]], queue} = take(queue_of(~w(a b)))
      assert Queue.answer(queue, b, :ok, "", 0) == :error
      assert Queue.answer(queue, a, :unknown, "", 0) == :error
      assert Queue.answer(queue, a, :missing, Msgpack.pack(7), 0) == :error
      assert Queue.answer(Queue.new(), a, :ok, "", 0) == :error
    end

    test "an answer with the id 0 belongs to the running request" do
      {[[a | _], _], queue} = take(queue_of(~w(a b)))
      assert {:done, %{id: ^a}, {:error, "bad"}, _} = Queue.answer(queue, 0, :error, "bad", 0)
    end

    test "progress reaches the caller, and the request keeps running" do
      {[[a | _]], queue} = take(queue_of(~w(a)))
      assert {:pending, queue} = Queue.answer(queue, a, :progress, "half", 0)
      assert_received {_tag, {:progress, "half"}}
      finish(queue, a)
    end

    test "a long queue enters the pipe a few at a time, and all of it comes out in order" do
      all = Enum.map(1..2000, &"request #{&1}")
      {first, queue} = take(queue_of(all))
      assert length(first) in 2..1000
      assert drain(queue, first) == all
    end

    test "a heavy request is sent, and holds back the next one" do
      assert {[[a, "a", _]], queue} = take(queue_of(~w(a b), weight: 1_000_000))
      assert {[[_, "b", _]], _} = queue |> finish(a) |> take()
    end
  end

  defp drain(queue, []) do
    assert Queue.count(queue) == 0
    []
  end

  defp drain(queue, [[id, name, _] | in_pipe]) do
    {frames, queue} = queue |> finish(id) |> take()
    [name | drain(queue, in_pipe ++ frames)]
  end

  test "a request costs the same however many wait" do
    cost = fn count ->
      {:reductions, before} = Process.info(self(), :reductions)
      {in_pipe, queue} = take(queue_of(List.duplicate("a", 64)))

      queue =
        Enum.reduce(1..count, queue, fn _, queue ->
          {[], queue} = queue |> add("a") |> take()
          queue
        end)

      assert length(drain(queue, in_pipe)) == count + 64
      {:reductions, total} = Process.info(self(), :reductions)
      (total - before) / (count + 64)
    end

    assert cost.(20_000) < 1.5 * cost.(500)
  end

  describe "callers that have died" do
    setup do
      {dead, monitor} = spawn_monitor(fn -> :ok end)
      assert_receive {:DOWN, ^monitor, _, _, _}
      %{dead: dead}
    end

    test "their requests are skipped when their turn comes", %{dead: dead} do
      queue = queue_of(~w(a b), caller: dead) |> add("c")
      {frames, dropped, queue} = Queue.take_frames(queue, 1)
      assert [[_, "c", _]] = Enum.map(frames, &unpack/1)
      assert {Enum.sort(names(dropped)), Queue.count(queue)} == {~w(a b), 1}
    end

    test "theirs and the expired can be taken out from anywhere", %{dead: dead} do
      queue = queue_of(~w(a)) |> add("b", caller: dead) |> add("c", timeout: 5) |> add("d")
      {dropped, queue} = Queue.drop_abandoned(queue, 10)
      assert {names(dropped), Queue.count(queue), Queue.weight(queue)} == {~w(b c), 2, 2}
      assert {[[_, "a", _], [_, "d", _]], _} = take(queue, 10)
    end

    test "if one was asked for parts, the next caller is", %{dead: dead} do
      queue = queue_of(~w(a), parts: nil, caller: dead) |> add("b", parts: nil)
      {[[a | _], [b | _]], queue} = take(queue)
      {[_], queue} = queue |> miss(a, [@model]) |> miss(b, [@model]) |> Queue.drop_abandoned(1)
      assert {[[^b | _]], _} = take(queue, 1)
    end
  end

  describe "time" do
    test "a request that expires while it waits is never sent" do
      queue =
        Queue.new()
        |> add("late", [timeout: 10], 100)
        |> add("just in time", [timeout: 11], 100)
        |> add("patient")

      {frames, expired, queue} = Queue.take_frames(queue, 111)
      assert names(expired) == ["late"]
      assert [[_, "just in time", _], [_, "patient", _]] = Enum.map(frames, &unpack/1)
      assert Queue.count(queue) == 2
    end

    test "a request that was sent gets its answer, however late" do
      {[[a | _]], queue} = take(queue_of(~w(a), timeout: 10))
      assert {[], queue} = take(queue, 5000)
      finish(queue, a)
    end

    test "the running time starts again with each request, and is 0 when idle" do
      {[[a | _], [b | _]], queue} = take(queue_of(~w(a b)), 100)
      {[], queue} = take(queue, 120)
      assert Queue.running_for(queue, 150) == 50
      assert {:done, _, _, queue} = Queue.answer(queue, a, :ok, "", 160)
      {[], queue} = take(queue, 160)
      assert Queue.running_for(queue, 165) == 5
      {[], queue} = queue |> finish(b) |> take(170)
      assert Queue.running_for(queue, 999) == 0
    end
  end

  describe "missing parts" do
    test "only what is missing is put, and the request follows with its id" do
      {[[a | _]], queue} = take(queue_of(~w(a)))

      assert {[[put, "put", ["decoder bytes"]], [^a, "a", []]], queue} =
               queue |> miss(a, [@decoder]) |> take()

      assert Queue.count(queue) == 1
      assert queue |> acknowledge(put) |> finish(a) |> Queue.count() == 0
    end

    test "one put serves all the requests that miss the part" do
      {[[a | _], [b | _]], queue} = take(queue_of(~w(a b)))

      assert {[[put, "put", ["model bytes"]], [^a, "a", _], [^b, "b", _]], queue} =
               queue |> miss(a, [@model]) |> miss(b, [@model]) |> take()

      queue |> acknowledge(put) |> finish(a) |> finish(b)
    end

    test "a part's error goes to the requests that brought it, and to no other" do
      sound = {"model digest", "sound bytes"}

      {[[a | _], [b | _], [c | _]], queue} =
        take(add(queue_of(~w(a b)), "c", parts: %{model: sound}))

      {[[put, "put", _] | _], queue} =
        [a, b, c] |> Enum.reduce(queue, &miss(&2, &1, [@model])) |> take()

      assert {:pending, queue} = Queue.answer(queue, put, :error, "why", 0)

      missing = Msgpack.pack([{:bin, "model digest"}])
      assert {:done, _, {:error, "why"}, queue} = Queue.answer(queue, a, :missing, missing, 0)
      assert {:done, _, {:error, "why"}, queue} = Queue.answer(queue, b, :missing, missing, 0)
      assert {[[_, "put", ["sound bytes"]], [^c | _]], _} = queue |> miss(c, [@model]) |> take()
    end

    test "a large part is given time to be built" do
      large = {"model digest", :binary.copy("x", 5_000_000)}
      {[[a | _]], queue} = take(queue_of(~w(a), parts: %{model: large}))
      refute Queue.building?(queue, 0)
      queue = miss(queue, a, [large])
      assert Queue.building?(queue, 3000)
      refute Queue.building?(queue, 60_000)
    end

    test "a part that stays missing is refused in the end" do
      {[[a | _]], queue} = take(queue_of(~w(a)))

      queue =
        Enum.reduce(1..4, queue, fn _, queue ->
          {[[put, "put", _], [^a | _]], queue} = queue |> miss(a, [@model]) |> take()
          acknowledge(queue, put)
        end)

      assert {:done, _, {:refused, {:invalid, "the tokenizer's parts are damaged"}}, queue} =
               Queue.answer(queue, a, :missing, Msgpack.pack([{:bin, "model digest"}]), 0)

      assert Queue.count(queue) == 0
    end
  end

  test "a request that need not wait passes straight into the pipe" do
    request = %Pytok.Request{body: Msgpack.pack("a") <> <<0x90>>, weight: 1, timeout: 5}
    assert {frame, queue} = Queue.pass(Queue.new(), request, 100)
    assert [a, "a", []] = unpack(frame)
    assert {Queue.count(queue), Queue.running_for(queue, 130)} == {1, 30}
    assert {[%{arrived: 100, expires: 105}], []} = Queue.requests(queue)
    assert Queue.pass(queue, %{request | alone: true}, 100) == :wait
    assert queue |> add("b") |> Queue.pass(request, 100) == :wait
    refute queue |> finish(a) |> Queue.due?()
  end

  describe "callers that withhold the parts" do
    setup do
      {[[a | _]], queue} = take(queue_of(~w(a), parts: :withheld, timeout: 10))
      %{a: a, queue: miss(queue, a, [@model])}
    end

    test "each is asked for them, and its request goes first", %{a: a, queue: queue} do
      assert_received {_tag, :send_parts}
      assert {[], [%{id: ^a}]} = Queue.requests(queue)
      queue = queue |> add("b") |> Queue.attach(self(), %{model: @model})
      assert {[[^a | _], [_, "b", _]], queue} = take(queue)
      assert {[[_, "put", ["model bytes"]], [^a | _]], _} = queue |> miss(a, [@model]) |> take()
    end

    test "one that leaves first is dropped, and its late parts too", %{queue: queue} do
      assert {[_], queue} = Queue.drop_abandoned(queue, 11)
      assert {Queue.count(queue), Queue.weight(queue)} == {0, 0}
      assert {[], _} = queue |> Queue.attach(self(), %{model: @model}) |> take()
    end
  end

  describe "callers on another node" do
    setup do
      {[[a | _], [b | _]], queue} = take(queue_of(~w(a b), parts: nil))
      %{a: a, b: b, queue: queue |> miss(a, [@model]) |> miss(b, [@model])}
    end

    test "one is asked for the parts, and all go on in order", %{a: a, b: b, queue: queue} do
      assert_received {_tag, {:need, ["model digest"], worker}}
      assert worker == self()
      refute_received {_tag, {:need, _, _}}
      assert {[], queue} = take(queue)
      assert {[], parked} = Queue.requests(queue)
      assert {Enum.sort(names(parked)), Queue.count(queue)} == {~w(a b), 2}

      assert {[[_, "put", ["model bytes"]], [^a | _], [^b | _]], queue} =
               queue |> Queue.supply([@model], 0) |> take()

      assert {[], _} = queue |> Queue.supply([@model], 0) |> take()
    end

    test "other requests pass the parked ones", %{queue: queue} do
      assert {[[c, "c", _]], queue} = queue |> add("c") |> take()
      assert queue |> finish(c) |> Queue.count() == 2
    end

    test "when the one that was asked stays silent, another is", %{a: a, b: b, queue: queue} do
      assert_received {_tag, {:need, _, _}}
      assert {[], queue} = queue |> Queue.ask_again(100) |> take(100)
      assert {[[^b | _], [^a | _]], queue} = queue |> Queue.ask_again(60_000) |> take(60_000)
      miss(queue, b, [@model], 60_000)
      assert_received {_tag, {:need, ["model digest"], _}}
    end
  end

  test "a request that runs alone shares the pipe with no other, and keeps its turn" do
    queue = queue_of(~w(before)) |> add("alone", alone: true) |> add("c") |> add("d")
    assert {[[before, "before", _]], queue} = take(queue)
    assert {[[alone, "alone", _]], queue} = queue |> finish(before) |> take()
    assert {[], queue} = take(queue)
    assert {[[_, "c", _], [_, "d", _]], _} = queue |> finish(alone) |> take()
  end

  test "handing back takes out what waits, and only names what is already in the pipe" do
    {[[a | _], [b | _]], queue} = take(queue_of(~w(a b)))
    queue = queue |> add("c") |> add("d")
    {running, others} = Queue.requests(queue)
    assert {names(running), names(others)} == {~w(a), ~w(b c d)}

    {sent, waiting, queue} = Queue.hand_back(queue, 0)
    assert {names(sent), names(waiting), Queue.count(queue)} == {~w(b), ~w(c d), 2}
    assert {[], _} = queue |> finish(a) |> finish(b) |> take()
  end
end
