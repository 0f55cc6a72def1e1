#nullable enable
using Tickhall.Games;
using Tickhall.Unity;
using UnityEngine;

namespace Tickhall.Samples
{
    /// <summary>Add it to the camera. The left button walks, or plays again, and the right button strikes.</summary>
    [RequireComponent(typeof(TickhallConnection), typeof(Camera))]
    public sealed class BrawlSample : MonoBehaviour
    {
        private Room? room;

        private async void Start()
        {
            transform.SetPositionAndRotation(new Vector3(0, 40, -20), Quaternion.Euler(65, 0, 0));
            var fighters = new GameObject("Fighters").AddComponent<FighterBinder>();
            fighters.Prefab = GameObject.CreatePrimitive(PrimitiveType.Capsule);
            fighters.Prefab.SetActive(false);

            room = await GetComponent<TickhallConnection>().Client.JoinOrCreateAsync(Brawl.Game);
            room.Left += why => Debug.Log(why.Message);
            fighters.Bind(room.Smooth());
        }

        private void Update()
        {
            bool walk = Input.GetMouseButtonDown(0), strike = Input.GetMouseButtonDown(1);
            if (room == null || !(walk || strike)) return;
            var ray = GetComponent<Camera>().ScreenPointToRay(Input.mousePosition);
            if (!new Plane(Vector3.up, 0).Raycast(ray, out float distance)) return;
            var ground = ray.GetPoint(distance);
            var point = new Vec(ground.x, ground.z);

            if (room.Entities<Brawl.Fighter>().Mine == null) room.Send(new Brawl.Respawn());
            else if (walk) room.Send(new Brawl.Walk { To = point });
            else room.Send(new Brawl.Attack { At = point });
        }
    }
}
